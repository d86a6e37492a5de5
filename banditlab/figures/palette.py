"""The colours of policies and events, shared by the lab and the static figures."""

# Six of Okabe and Ito's colour-blind-safe set, then two of Paul Tol's muted one. Their yellow
# and black are left out: each vanishes in one of JupyterLab's themes.
_SAFE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#999933", "#AA4499")
# Of the colours of medium lightness, each is the furthest in CIELAB from all before it.
_FURTHER = (
    "#CC1144 #4455CC #EE9977 #339922 #885511 #CC99FF #994444 #556633 "
    "#FF5599 #007777 #6699FF #775577 #BBAA77 #77BBBB #FF6655 #88BB77 "
    "#FF77DD #AA99CC #FF8899 #AA3366 #CC9944 #AA4422 #7755AA #AA7766 "
    "#00BB66 #227733 #88BB33 #BBAA00 #AA55CC #779977 #557711 #0088AA "
)
COLORS = (*_SAFE, *_FURTHER.split())
NEUTRAL = "#888888"  # events, and whatever else belongs to no policy
INK = "var(--jp-content-font-color1)"  # the theme's colour of text, and black in a file


def color(index: int) -> str:
    """The colour of the policy at this position."""
    return COLORS[index % len(COLORS)]
