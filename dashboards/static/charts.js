// Draws each element that has `data-chart` (see Result.chart) with uPlot. A plain script, as the report inlines it.
"use strict";

const drawCharts = (() => {
  const HEIGHT = 240;
  const DAY = 86400;
  // A category keeps its colour, whichever others are shown.
  const CATEGORIES = ["work", "money", "school", "affection", "health", "family", "social", "daily life", "other"];
  const drawn = new Map();

  const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  const number = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : 0 });
  const WRITERS = {
    share: (value) => `${number(+(100 * value).toFixed(1))}%`,
    seconds: (value) => (value && value < 1 ? `${number(1000 * value)} ms` : `${number(value)} s`),
  };

  function moment(seconds, step) {
    const clock = step < DAY ? { timeStyle: "short" } : {};
    const text = new Date(1000 * seconds).toLocaleString("en-GB", { timeZone: "UTC", dateStyle: "medium", ...clock });
    return step > 7 * DAY ? `From ${text}` : step > DAY ? `Week of ${text}` : text;
  }

  // A line must break where nothing was read. Undefined marks such a gap, and null a withheld count.
  function withGaps({ times, series, step }) {
    const columns = [[], ...series.map(() => [])];
    times.forEach((time, at) => {
      if (at && time - times[at - 1] > 1.5 * step) {
        columns.forEach((column, which) => column.push(which ? undefined : times[at - 1] + 1.5 * step));
      }
      columns.forEach((column, which) => column.push(which ? series[which - 1][1][at] : time + step / 2));
    });
    return columns;
  }

  function bars(chart) {
    const width = (plot) => Math.min(48 * devicePixelRatio, (0.82 * plot.bbox.width * chart.step) / (chart.end - chart.start));
    return (plot, which) => {
      const fill = new Path2D();
      const size = Math.max(1, width(plot));
      const floor = plot.valToPos(0, "y", true);
      plot.data[which].forEach((value, at) => {
        const top = plot.valToPos(value ?? 0, "y", true);
        fill.rect(plot.valToPos(plot.data[0][at], "x", true) - size / 2, top, size, floor - top);
      });
      return { fill };
    };
  }

  // Each returns uPlot's data and series for a kind of panel.
  const KINDS = {
    lines(chart, values, colours) {
      const alone = (plot, which) =>
        plot.data[which].flatMap((value, at, all) => (value != null && all[at - 1] == null && all[at + 1] == null ? [at] : []));
      const series = chart.series.map(([label], at) => ({
        label,
        stroke: colours[at],
        fill: values.length === 1 ? `${colours[at]}1f` : undefined,
        width: 1.75,
        points: { show: false, filter: alone, size: 5, fill: colours[at] },
      }));
      return { values, series };
    },
    // The tallest sum is drawn first, and each shorter one over it.
    stack(chart, values, colours) {
      let sums = [];
      const layers = chart.series.map(([label], at) => ({ label, column: values[at], rank: label === "posts" ? 0 : CATEGORIES.indexOf(label) }));
      layers.sort((one, other) => one.rank - other.rank);
      const stacked = layers.map(({ column }) => (sums = column.map((value, at) => (sums[at] ?? 0) + (value ?? 0))));
      const series = layers.map(({ label, rank }) => ({ label, fill: colours.at(rank), paths: bars(chart), points: { show: false } }));
      return { values: stacked.reverse(), series: series.reverse() };
    },
    band(chart, [seen, expected, low, high], colours) {
      const plain = { points: { show: false }, width: 0, class: "edge" };
      const series = [
        { ...plain, label: "high" },
        { ...plain, label: "low" },
        { label: chart.series[0][0], fill: colours[0], paths: bars(chart), points: { show: false } },
        { label: "expected, and its band", stroke: colours[1], width: 1.75, points: { show: false } },
      ];
      return { values: [high, low, seen, expected], series, bands: [{ series: [1, 2], fill: `${colours[1]}2b` }] };
    },
  };

  // Rings on the axis, where the only series is withheld.
  function drawWithheld(plot, times, values) {
    const { ctx } = plot;
    ctx.save();
    ctx.strokeStyle = theme("quiet");
    ctx.lineWidth = devicePixelRatio;
    values.forEach((value, at) => {
      if (value !== null) return;
      ctx.beginPath();
      ctx.arc(plot.valToPos(times[at], "x", true), plot.valToPos(0, "y", true) - 4 * devicePixelRatio, 2.5 * devicePixelRatio, 0, 7);
      ctx.stroke();
    });
    ctx.restore();
  }

  // A line for each mark, and its text where the next one leaves room. A crowd of marks gets short lines only.
  function drawMarks(plot, marks) {
    const { ctx, bbox } = plot;
    const scale = devicePixelRatio;
    const crowded = marks.length * 40 * scale > bbox.width;
    let room = crowded ? 0 : bbox.left + bbox.width;
    ctx.save();
    ctx.font = `500 ${11 * scale}px ${getComputedStyle(document.body).fontFamily}`;
    ctx.textAlign = "left";
    ctx.textBaseline = "bottom";
    ctx.lineWidth = scale;
    ctx.setLineDash(crowded ? [] : [4 * scale, 3 * scale]);
    for (const mark of marks.toReversed()) {
      const x = Math.round(plot.valToPos(mark.time, "x", true)) + 0.5;
      ctx.strokeStyle = ctx.fillStyle = theme(mark.tag === "alert" ? "bad" : "info");
      ctx.beginPath();
      ctx.moveTo(x, bbox.top - 2 * scale);
      ctx.lineTo(x, crowded ? bbox.top - 14 * scale : bbox.top + bbox.height);
      ctx.globalAlpha = 0.6;
      ctx.stroke();
      ctx.globalAlpha = 1;
      const width = ctx.measureText(mark.text).width;
      const left = Math.max(bbox.left, Math.min(x - width / 2, room - width));
      if (left + width >= x && left + width <= room) {
        ctx.fillText(mark.text, left, bbox.top - 4 * scale);
        room = left - 10 * scale;
      }
    }
    ctx.restore();
  }

  function showTip(plot, tip, chart, [times, ...values], write) {
    const { idx: at, left } = plot.cursor;
    tip.hidden = at == null || values[0][at] === undefined;
    if (tip.hidden) return;
    const start = times[at] - chart.step / 2;
    const missing = (which) => (chart.kind === "band" && which ? "not yet known" : "withheld");
    tip.textContent = [
      moment(start, chart.step),
      ...chart.series.map(([name], which) => `${name}: ${values[which][at] === null ? missing(which) : write(values[which][at])}`),
      ...chart.marks.filter((mark) => mark.time > start && mark.time <= start + chart.step).map((mark) => mark.text),
    ].join("\n");
    const flipped = left > plot.over.clientWidth / 2;
    tip.style.left = `${Math.max(0, flipped ? left - tip.offsetWidth - 12 : left + 12)}px`;
  }

  function draw(element) {
    const chart = JSON.parse(element.dataset.chart);
    const write = WRITERS[chart.unit] ?? number;
    const columns = withGaps(chart);
    const [times, ...plain] = columns;
    const filled = plain.map((column) => column.map((value) => value ?? null));
    const { values, series, bands } = KINDS[chart.kind](chart, filled, theme("series").split(/\s+/));
    const axis = { stroke: theme("quiet"), font: `11px ${getComputedStyle(document.body).fontFamily}`, ticks: { show: false } };
    const tip = Object.assign(document.createElement("div"), { className: "tip", hidden: true });
    const single = chart.kind === "band" || plain.length === 1;
    const options = {
      width: element.clientWidth,
      height: HEIGHT,
      padding: [20, 20, 0, 0],
      tzDate: (seconds) => uPlot.tzDate(new Date(1000 * seconds), "Etc/UTC"),
      scales: {
        x: { range: [chart.start, chart.end] },
        y: { range: (_, least, most) => [0, Math.min(1.08 * most || 1, chart.unit === "share" ? 1 : Infinity)] },
      },
      axes: [
        {
          ...axis,
          grid: { show: false },
          size: 26,
          space: 84,
          values: [[365 * DAY, "{YYYY}"], [28 * DAY, "{MMM} {YYYY}"], [DAY, "{D} {MMM}"], [1, "{HH}:{mm}", "{D} {MMM}", null, "{D} {MMM}", null, null, null, 0]],
        },
        { ...axis, grid: { stroke: theme("line"), width: 1 }, size: 52, space: 38, values: (_, ticks) => ticks.map(write) },
      ],
      series: [{}, ...series],
      bands,
      legend: { live: false, markers: { fill: (plot, which) => series[which - 1].stroke ?? series[which - 1].fill } },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      hooks: {
        draw: [(plot) => drawMarks(plot, chart.marks), (plot) => single && drawWithheld(plot, times, plain[0])],
        setCursor: [(plot) => showTip(plot, tip, chart, columns, write)],
      },
    };
    const plot = new uPlot(options, [times, ...values], element);
    plot.over.append(tip);
    return plot;
  }

  const resizing = new ResizeObserver((entries) =>
    entries.forEach(({ target }) => drawn.get(target)?.setSize({ width: target.clientWidth, height: HEIGHT })),
  );

  function drawAll({ again = false } = {}) {
    for (const [element, plot] of drawn) {
      if (again || !element.isConnected) {
        plot.destroy();
        resizing.unobserve(element);
        drawn.delete(element);
      }
    }
    for (const element of document.querySelectorAll("[data-chart]")) {
      if (!drawn.has(element)) {
        drawn.set(element, draw(element));
        resizing.observe(element);
      }
    }
  }

  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawAll({ again: true }));
  return drawAll;
})();
