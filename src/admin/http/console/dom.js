// Builds elements. Strings only ever become text nodes, so nothing that a user wrote is markup.

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** A titled box. `controls` go to the right of the title and its note. */
export function card({ title, note = "", controls = [], isHalf = false }, ...children) {
  const heading = element(
    "div",
    { className: "heading" },
    element("h2", {}, title),
    element("span", { className: "note" }, note),
    ...controls,
  );
  const className = isHalf ? "card half" : "card";
  return element("section", { className, ariaLabel: title }, heading, ...children);
}

/** The children of a `dl.tiles`, from pairs of a label and a figure. */
export function tiles(figures, className = "") {
  return figures.map(([label, figure]) =>
    element("div", { className }, element("dt", {}, label), element("dd", {}, figure)),
  );
}

export function bar(share) {
  const filled = element("div");
  filled.style.width = `${100 * Math.min(1, share)}%`;
  return element("div", { className: "bar" }, filled);
}

/** Replaces `parent`'s children where they differ, so that the rest keep focus and selection. */
export function patch(parent, children) {
  children.forEach((child, index) => {
    const old = parent.children[index];
    if (!old) parent.append(child);
    else if (old.isEqualNode(child)) return;
    else if (child.tagName === "TR") patch(old, [...child.children]);
    else old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}
