// Plots a cable's past, from the history of the host that made the page.
/* global element, note, section, counted, portName */
/* exported pastOf */

const LEVELS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

const roughly = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

function bitRate(bytesPerSecond) {
  const bits = bytesPerSecond * 8;
  return bits >= 1e9 ? `${roughly(bits / 1e9)} Gb/s` : `${roughly(bits / 1e6)} Mb/s`;
}

function stepTime({ start, step }, index) {
  const time = new Date(Date.parse(start) + index * step * 1000);
  const seconds = step < 60 ? { second: "2-digit" } : {};
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...seconds };
  return time.toLocaleString("en", { month: "short", day: "numeric", ...clock });
}

// A bar for each step. A step without a sample is hatched, so that it does not look like 0.
function plot(history, title, [highest, letters], kind, inWords) {
  const bar = (letter, index) => {
    const level = LEVELS.indexOf(letter) / (LEVELS.length - 1);
    const amount = level === 0 || level === 1 ? "" : "about ";
    const words = level < 0 ? "no sample" : amount + inWords(level * highest);
    const made = element("i", {
      className: level < 0 ? "gap" : "",
      title: `${stepTime(history, index)}: ${words}`,
    });
    if (level >= 0) made.style.height = level > 0 ? `max(2px, ${level * 100}%)` : "0";
    return made;
  };
  const peak = letters.trim() ? `up to ${inWords(highest)}` : "not known";
  return element(
    "figure",
    { className: `plot ${kind}` },
    element("figcaption", {}, element("span", {}, title), element("small", {}, peak)),
    element("div", { role: "img", ariaLabel: `${title}, ${peak}` }, [...letters].map(bar)),
  );
}

function pastOf(port, history) {
  if (!history) return null;
  const ends = [port, port.peer].flatMap((end) => {
    const [, sent, waited, errors, errorCount, isSaturated] =
      history.ports.find(([id]) => id === end.id) ?? [];
    return sent ? [{ name: portName(end), sent, waited, errors, errorCount, isSaturated }] : [];
  });
  if (!ends.length) return section("Past", note("The history has no sample of this cable."));

  const inErrors = (count) => counted(Math.max(count && 1, Math.round(count)), "error");
  const inTicks = (ticks) => `${roughly(ticks)} ticks/s`;
  const plots = [
    ...ends.map(({ name, errors, errorCount }) => {
      const title = `${counted(errorCount, "error")} at ${name}`;
      return errors && plot(history, title, errors, "errors", inErrors);
    }),
    ...ends.map(({ name, sent }) => plot(history, `Sent by ${name}`, sent, "sent", bitRate)),
    ...ends.map(
      ({ name, waited }) => waited && plot(history, `Waiting at ${name}`, waited, "wait", inTicks),
    ),
  ];
  const times = [0, ends[0].sent[1].length].map((index) => stepTime(history, index));
  const stuck = ends.filter((end) => end.isSaturated).map((end) => end.name);
  const clean = ends.filter((end) => !end.errors && !end.isSaturated).map((end) => end.name);
  const remark = (text) => element("p", { className: "faint" }, text);
  return section(
    "Past",
    plots,
    element("div", { className: "times" }, times.map((time) => element("small", {}, time))),
    stuck.length > 0 && remark(`An error counter is saturated at ${stuck.join(" and ")}.`),
    clean.length > 0 && remark(`No errors were counted at ${clean.join(" or ")}.`),
  );
}
