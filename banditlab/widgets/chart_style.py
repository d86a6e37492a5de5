"""The style sheet of the charts. Greys are JupyterLab's, so they follow its theme."""

CHART_CSS = """
/* A chart that is given no height is square. */
.bl-chart { position: relative; flex: 0 0 auto; margin: 0 auto; overflow: visible;
  aspect-ratio: 1; }
.bl-part .bqplot { position: absolute; margin: 0; contain: strict;
  --bq-axislabel-fill: var(--jp-content-font-color1); --bq-axislabel-font: 12px sans-serif;
  --bq-axis-tick-text-font: 11px sans-serif; --bq-axis-path-stroke: transparent;
  --bq-axis-tick-stroke: rgba(128, 128, 128, 0.16);
  --bq-content-scatter-font-color: var(--jp-content-font-color1); }
/* The marks get a layer of their own, so that a frame doesn't paint the axes again. */
.bl-part .bqplot > .svg-figure { will-change: transform; }
.bl-part .bqplot > canvas { display: none; }
.bl-part .bqplot, .bl-part .bqplot svg { background: none !important; }
.bl-part .bqplot .plotarea_background { stroke: var(--jp-border-color2); fill: none !important; }
.bl-part .bqplot text { pointer-events: none; }
/* Round caps make a lone point a dot. */
.bl-chart path.line { stroke-linecap: round; stroke-linejoin: round; }
.bl-chart text.label { paint-order: stroke; stroke: var(--jp-layout-color0); stroke-width: 3px;
  stroke-linejoin: round; }
.bl-chart path.dot { cursor: pointer; }
.bl-chart path.dot[style*="stroke-width: 1"] { cursor: grab; }
.bl-chart > .bl-tools { position: absolute; top: 10px; right: 16px; overflow: visible; }
.bl-chart > .bl-tools > button { height: 18px; line-height: 18px; margin: 0 0 0 3px;
  padding: 0 6px; font-size: 11px; }
@media (hover: hover) {
  .bl-chart:not(:hover) > .bl-tools > .widget-toggle-button:not(.mod-active, :focus-visible) {
    opacity: 0; }
}
"""
