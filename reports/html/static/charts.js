// Draws each <figure> that holds a chart's data (see charts.py), and again when the theme changes.
(() => {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
  const figure = (value) => value.toLocaleString("en", value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

  // Keeps the method and the end of the path, which tell endpoints apart best.
  function shortened(label, length) {
    if (label.length <= length) return label;
    const start = label.slice(0, Math.max(label.indexOf(" "), 0) + 1);
    return `${start}…${label.slice(start.length + 1 - length)}`;
  }

  function dataset(series, spec) {
    const own = colour(series.colour);
    const marks = series.flagged.length ? series.flagged.map((on) => (on ? colour("red") : own)) : own;
    const sparse = series.values.length < 25;
    return {
      label: series.label,
      data: series.values,
      borderColor: own,
      backgroundColor: series.guide ? "transparent" : own,
      borderWidth: spec.kind !== "line" ? 0 : series.guide ? 1.25 : 2,
      borderDash: series.guide ? [5, 4] : [],
      pointRadius: series.guide || !sparse ? 0 : series.flagged.length ? 4 : 2.5,
      pointBackgroundColor: marks,
      pointBorderColor: marks,
      maxBarThickness: 26,
    };
  }

  function valueAxis(spec, series) {
    const values = series.flatMap((one) => one.values).filter((value) => value > 0);
    const wide = spec.unit === "ms" && Math.max(...values) > 60 * Math.min(...values);
    const label = (value) => figure(value) + (spec.unit === "ms" ? " ms" : spec.unit === "%" ? "%" : "");
    const round = (value) => /^[13]e/.test(value.toExponential());
    return {
      type: wide ? "logarithmic" : "linear",
      beginAtZero: !wide,
      suggestedMax: values.length ? undefined : 1,
      stacked: spec.kind === "stack",
      border: { display: false },
      grid: { color: colour("line"), tickLength: 0 },
      ticks: wide
        ? { padding: 8, autoSkip: false, callback: (value) => (round(value) ? label(value) : null) }
        : { padding: 8, maxTicksLimit: 6, maxRotation: 0, callback: label },
      title: { display: wide || spec.unit === "a second", text: wide ? "log scale" : "Per second" },
    };
  }

  function labelAxis(spec) {
    const axis = {
      stacked: spec.kind === "stack",
      border: { color: colour("line") },
      grid: { display: false },
      title: { display: Boolean(spec.x), text: spec.x },
      ticks: { maxRotation: 0, maxTicksLimit: 12 },
    };
    if (spec.kind === "stack") {
      axis.ticks.autoSkip = false;
      axis.ticks.callback = function (index) {
        return shortened(spec.labels[index], Math.floor(this.chart.width / 15));
      };
    } else if (typeof spec.labels[0] === "number") {
      Object.assign(axis, { type: "linear", bounds: spec.x === "Seconds" ? "data" : "ticks" });
      Object.assign(axis.ticks, { precision: 0, includeBounds: false });
    }
    return axis;
  }

  function draw(holder) {
    const spec = JSON.parse(holder.querySelector("script").textContent);
    const picked = spec.choices[holder.querySelector("select")?.selectedIndex];
    const series = picked ? spec.series.toSpliced(1, 0, { ...picked, label: shortened(picked.label, 32) }) : spec.series;
    const sideways = spec.kind === "stack";
    const axes = [labelAxis(spec), valueAxis(spec, series)];
    const canvas = holder.querySelector("canvas");
    const told = (item) => `${item.dataset.label}: ${figure(item.raw)} ${spec.unit}`;
    Chart.getChart(canvas)?.destroy();
    new Chart(canvas, {
      type: spec.kind === "line" ? "line" : "bar",
      data: { labels: spec.labels, datasets: series.map((one) => dataset(one, spec)) },
      options: {
        animation: false,
        maintainAspectRatio: false,
        indexAxis: sideways ? "y" : "x",
        interaction: { mode: "index", axis: sideways ? "y" : "x", intersect: false },
        scales: { x: axes[+sideways], y: axes[+!sideways] },
        plugins: {
          legend: { display: sideways || series.length > 1, align: "end", labels: { boxWidth: 10, boxHeight: 10 } },
          tooltip: { filter: (item) => item.raw !== null, callbacks: { label: told } },
        },
      },
    });
  }

  const holders = document.querySelectorAll("figure.chart");
  function drawAll() {
    Chart.defaults.color = colour("muted");
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    holders.forEach(draw);
  }
  holders.forEach((holder) => holder.addEventListener("change", () => draw(holder)));
  dark.addEventListener("change", drawAll);
  drawAll();
})();
