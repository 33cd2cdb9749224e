// What the chosen setting loses, beside the least that any setting loses.

import { element, shape, span } from "../dom.js";
import { counted, percent } from "../words.js";

const MOST_DECADES = 5;

// Settings that keep the same tracks have the same key. Without `amounts`, so have all of one curve.
function keyOf({ rejectors, rule }, amounts = true) {
  const voters = Object.values(rejectors).filter(Boolean).length;
  const votes = { union: 1, majority: Math.floor(voters / 2) + 1, intersection: voters }[rule] ?? rule;
  return (
    votes +
    JSON.stringify(rejectors, (_, value) =>
      value === null || (!amounts && typeof value === "number") ? undefined : value,
    )
  );
}

function verdictOn(own, reply) {
  // Under a filter, the service's promise is for queries that have fewer versions left.
  const figures = reply.calibration ?? own;
  if (!figures)
    return "This setting's loss was not measured, and may lie far above the best. Each rejector alone was, and so was every setting that a wanted loss picks.";
  const unfiltered = reply.passing !== undefined && !reply.calibration ? " That is without filters." : "";
  return `This setting loses every cover for ${percent(figures.loss, 1)} of whole songs, with an upper bound of ${percent(figures.loss_upper_bound, 1)}.${unfiltered}`;
}

export function lossFigure(calibration, reply) {
  // Settings without tempo or duration are kept for queries that cannot use them, and some of them are beaten.
  const best = calibration.frontier.filter((point, place, all) =>
    all.slice(0, place).every((earlier) => earlier.loss > point.loss),
  );
  const alone = calibration.alone.filter((point) => keyOf(point, false) === keyOf(reply, false));
  const own = [...alone, ...calibration.frontier].find((point) => keyOf(point) === keyOf(reply));

  const decades = Math.min(Math.ceil(Math.log10(Math.max(calibration.catalog_size, 10))), MOST_DECADES);
  const x = (pruning) => (100 * Math.min(-Math.log10(1 - pruning), decades)) / decades;
  const y = (loss) => 100 * (1 - loss);
  const line = (kind, x1, y1, x2, y2) =>
    shape("line", { class: kind, x1: `${x1}%`, y1: `${y1}%`, x2: `${x2}%`, y2: `${y2}%` });
  const label = (left, top, dx, dy, anchor, text) =>
    shape("text", { x: `${left}%`, y: `${top}%`, dx, dy, "text-anchor": anchor }, text);
  const curve = (kind, points) =>
    points
      .slice(1)
      .map((point, place) =>
        line(kind, x(points[place].pruning), y(points[place].loss), x(point.pruning), y(point.loss)),
      );

  const prunings = Array.from({ length: decades + 1 }, (_, decade) => 1 - 10 ** -decade);
  const at = x((own ?? reply).pruning);
  const verdict = verdictOn(own, reply);
  const plot = shape(
    "svg",
    { role: "img", "aria-label": "Loss against pruning" },
    ...prunings.flatMap((pruning) => [
      line("grid", x(pruning), 0, x(pruning), 100),
      label(x(pruning), 100, 0, 16, "middle", percent(pruning, 3)),
    ]),
    ...[0, 0.25, 0.5, 0.75, 1].flatMap((loss) => [
      line("grid", 0, y(loss), 100, y(loss)),
      label(0, y(loss), -6, 4, "end", percent(loss)),
    ]),
    label(50, 100, 0, 33, "middle", "pruning"),
    label(0, 0, -6, -12, "end", "loss"),
    ...curve("alone", alone),
    // Pruning less than the last setting loses no more than it does.
    ...curve("best", [...best, { ...best.at(-1), pruning: 0 }]),
    ...(own
      ? [
          line("bound", at, y(own.loss), at, y(own.loss_upper_bound)),
          shape("circle", { class: "own", cx: `${at}%`, cy: `${y(own.loss)}%`, r: 5 }),
        ]
      : [line("unknown", at, 0, at, 100)]),
  );
  const legend = [
    span("key best", "the best setting at each pruning"),
    alone.length > 0 && span("key alone", "this rejector alone"),
    span(`key ${own ? "own" : "unknown"}`, "this setting"),
  ];
  return element(
    "figure",
    { className: "curve" },
    element("p", { id: "loss" }, verdict),
    element("div", { className: "plot" }, plot),
    element(
      "figcaption",
      { className: "tools" },
      ...legend,
      `Measured on ${counted(calibration.queries, "labelled query", "labelled queries")}.`,
    ),
  );
}
