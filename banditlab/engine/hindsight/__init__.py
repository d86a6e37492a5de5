"""The best fixed map from scenes to arms, against which hindsight regret is counted."""
