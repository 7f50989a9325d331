// One plot over time, with its legend.

/** @import { Pool, Sample } from "./api.js" */
/** @import { Chart, Series } from "./charts.js" */
import { fill, html, svg } from "./dom.js";
import { clock } from "./format.js";

/** The room around the plot, in pixels. */
const MARGIN = { left: 50, right: 4, top: 12, bottom: 22 };
const PIXELS_A_TIME_TICK = 64;
const TIME_TICKS_MS = [10_000, 15_000, 30_000, 60_000, 120_000];
/** The time shown is at least this, and grows with the history. */
const LEAST_SPAN_MS = 30_000;
/** No line joins samples that are further apart. */
const GAP_MS = 3500;
/** @type {Record<string, number>} How many samples each key moves by. */
const KEY_STEPS = {
  ArrowLeft: -1,
  ArrowRight: 1,
  PageDown: -10,
  PageUp: 10,
  Home: -Infinity,
  End: Infinity,
};

/** @typedef {{ticks: number[], share: (value: number) => number}} Axis `share` runs from 0 to 1. */
/** @typedef {{at: number, value: number}} Point */

export class Plot {
  #chart;
  #legend = html("div", "legend");
  #note = html("p", "note");
  #canvas;
  #slider;
  #start = 0;
  #span = LEAST_SPAN_MS;
  /** @type {Sample[]} */
  #samples = [];
  /** The position of the sample that the legend shows. */
  #index = -1;

  /**
   * @param {Chart} chart
   * @param {(at: number | null) => void} onPick Is told the moment that the reader points at, taps
   *   or steps to.
   */
  constructor(chart, onPick) {
    this.#chart = chart;
    this.#canvas = svg("svg", {});
    this.#slider = html("div", "plot", this.#canvas);
    Object.assign(this.#slider, { tabIndex: 0, role: "slider", ariaLabel: chart.title });
    this.element = html(
      "figure",
      "",
      html("h3", "", chart.title),
      html("div", "", this.#legend, this.#note),
      this.#slider,
    );

    /** @param {PointerEvent} event */
    const point = (event) => {
      const { left, width } = this.#canvas.getBoundingClientRect();
      const share = (event.clientX - left - MARGIN.left) / (width - MARGIN.left - MARGIN.right);
      onPick(this.#start + share * this.#span);
    };
    this.#slider.addEventListener("pointermove", point);
    // A tap moves the focus after it lifts, which clears what another plot had picked.
    this.#slider.addEventListener("click", point);
    this.#slider.addEventListener("blur", () => onPick(null));
    this.#slider.addEventListener("pointercancel", () => onPick(null));
    this.#slider.addEventListener("pointerleave", (event) => {
      // A finger leaves as soon as it lifts, before its owner has read the legend.
      if (event.pointerType === "mouse") onPick(null);
    });
    this.#slider.addEventListener("keydown", (event) => {
      if (event.key === "Escape") onPick(null);
      const step = KEY_STEPS[event.key];
      if (step === undefined || event.altKey || event.metaKey) return;
      event.preventDefault();
      const index = Math.max(0, Math.min(this.#index + step, this.#samples.length - 1));
      onPick(this.#samples[index]?.at ?? null);
    });
  }

  /** @param {Pool} pool */
  showNote(pool) {
    fill(this.#note, [this.#chart.note?.(pool) ?? ""].filter(Boolean));
  }

  /**
   * @param {Sample[]} samples Oldest first.
   * @param {Sample} [picked] The one that the legend shows, if not the latest.
   */
  draw(samples, picked) {
    const { series, scale, format } = this.#chart;
    const end = samples.at(-1)?.at ?? Date.now();
    this.#span = Math.max(LEAST_SPAN_MS, end - (samples[0]?.at ?? end));
    this.#start = end - this.#span;
    this.#samples = samples;
    this.#index = picked ? samples.indexOf(picked) : samples.length - 1;
    this.#fillLegend(picked !== undefined);

    const values = series.flatMap(({ key }) => samples.flatMap((sample) => sample[key] ?? []));
    const axis = scale === "linear" ? linearAxis(values) : logarithmicAxis(values);
    const { width, height } = this.#canvas.getBoundingClientRect();
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    /** @param {number} at */
    const x = (at) => MARGIN.left + ((at - this.#start) / this.#span) * (right - MARGIN.left);
    /** @param {number} value */
    const y = (value) => bottom - axis.share(value) * (bottom - MARGIN.top);

    /** @type {SVGElement[]} */
    const shapes = axis.ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${MARGIN.left},${y(tick)}H${right}` }),
      svg("text", { x: MARGIN.left - 6, y: y(tick) + 4, "text-anchor": "end" }, format(tick)),
    ]);
    for (const { at, label } of timeTicks(this.#start, end, right - MARGIN.left)) {
      shapes.push(svg("path", { class: "grid", d: `M${x(at)},${bottom}v5` }));
      if (x(at) + label.length * 3 < width) {
        shapes.push(svg("text", { x: x(at), y: height - 2, "text-anchor": "middle" }, label));
      }
    }
    for (const one of series) {
      const lines = segments(samples, one).map((points) =>
        points.map(({ at, value }) => `${x(at).toFixed(1)},${y(value).toFixed(1)}`),
      );
      if (one.look === "filled") {
        const areas = lines.map(
          (line) => `M${line.join("L")}V${bottom}H${line[0]?.split(",")[0]}Z`,
        );
        shapes.push(svg("path", { class: `area ${one.tone}`, d: areas.join("") }));
      }
      // The step of no length draws a lone point as a dot.
      const d = lines.map((line) => `M${line.join("L")}h0`).join("");
      shapes.push(svg("path", { class: `line ${one.tone} ${one.look}`, "data-key": one.key, d }));
    }
    if (picked) {
      const at = x(picked.at);
      const [anchor, offset] = at > width / 2 ? ["end", -5] : ["start", 5];
      shapes.push(
        svg("path", { class: "cursor", d: `M${at},2V${bottom}` }),
        svg(
          "text",
          { class: "at", x: at + offset, y: 10, "text-anchor": anchor },
          clock(picked.at),
        ),
      );
    }
    fill(this.#canvas, shapes);
  }

  /** @param {boolean} isPicked */
  #fillLegend(isPicked) {
    const sample = this.#samples[this.#index];
    const entries = this.#chart.series.map(({ name, key, tone, look }) => {
      const value = sample?.[key] ?? null;
      const figure = value === null ? "–" : this.#chart.format(value);
      return html("span", `${tone} ${look}`, name, html("b", "", figure));
    });
    const spoken = entries.map((entry) =>
      [...entry.childNodes].map((part) => part.textContent).join(" "),
    );
    fill(this.#legend, entries);

    // A screen reader speaks each change, so it hears figures only for a moment that was picked.
    this.#slider.ariaValueMax = String(Math.max(0, this.#samples.length - 1));
    this.#slider.ariaValueNow = String(Math.max(0, this.#index));
    this.#slider.ariaValueText =
      sample && isPicked
        ? `${clock(sample.at)}: ${spoken.join(", ")}`
        : "Live. The arrow keys read earlier moments.";
  }
}

/**
 * The unbroken parts of a series.
 *
 * @param {Sample[]} samples
 * @param {Series} series
 */
function segments(samples, { key, hideZeros }) {
  /** @type {Point[][]} */
  const parts = [];
  let joinsUntil = -Infinity;
  samples.forEach(({ at, [key]: value }, index) => {
    const isAmongZeros =
      hideZeros && !value && !samples[index - 1]?.[key] && !samples[index + 1]?.[key];
    if (value === null || isAmongZeros) {
      joinsUntil = -Infinity;
      return;
    }
    if (at > joinsUntil) parts.push([]);
    parts.at(-1)?.push({ at, value });
    joinsUntil = at + GAP_MS;
  });
  return parts;
}

/**
 * From zero, in up to four round, whole steps.
 *
 * @param {number[]} values
 * @returns {Axis}
 */
function linearAxis(values) {
  const most = Math.max(1, ...values);
  const decade = 10 ** Math.max(0, Math.floor(Math.log10(most / 4)));
  const step = decade * ([1, 2, 5].find((factor) => 4 * factor * decade >= most) ?? 10);
  const steps = Math.ceil(most / step);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, index) => index * step),
    share: (value) => value / (steps * step),
  };
}

/**
 * For times in seconds, in powers of ten from a microsecond up.
 *
 * @param {number[]} values
 * @returns {Axis}
 */
function logarithmicAxis(values) {
  /** @param {number} value */
  const exponent = (value) => Math.max(-6, Math.log10(value));
  const exponents = values.length > 0 ? values.map(exponent) : [-3, 0];
  const low = Math.floor(Math.min(...exponents));
  const decades = Math.max(1, Math.ceil(Math.max(...exponents)) - low);
  const step = Math.ceil(decades / 5);
  const steps = Math.ceil(decades / step);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, index) => Number(`1e${low + index * step}`)),
    share: (value) => (exponent(value) - low) / (steps * step),
  };
}

/**
 * Round times of day, as many as fit.
 *
 * @param {number} start
 * @param {number} end
 * @param {number} pixels
 */
function timeTicks(start, end, pixels) {
  const least = ((end - start) * PIXELS_A_TIME_TICK) / pixels;
  const step = TIME_TICKS_MS.find((step) => step >= least) ?? end - start;
  const ticks = [];
  for (let at = Math.ceil(start / step) * step; at <= end; at += step) {
    ticks.push({ at, label: step < 60_000 ? clock(at) : clock(at).slice(0, 5) });
  }
  return ticks;
}
