// Builds and updates elements. Strings only ever become text nodes, so nothing from a log can become markup.

/**
 * `spec` is a tag with classes, such as "td.number". Children may be nested in arrays; null and false are left out.
 * @template {string} Spec
 * @param {Spec} spec
 * @returns {ElementOf<Spec>}
 */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) setAttributes(element, children.shift());
  element.append(...present(children));
  return /** @type {ElementOf<Spec>} */ (element);
}

/** @param {Event} event */
export const targetOf = (event) => /** @type {HTMLElement} */ (event.target);

/**
 * @template {string} Id
 * @param {Id} id
 */
export const byId = (id) => /** @type {ElementById<Id>} */ (document.getElementById(id));

/** Makes the host hold these children, but keeps the elements that it has, and with them focus, scroll and clicks. */
export function patch(host, ...children) {
  const fresh = present(children).map((child) => (child instanceof Node ? child : document.createTextNode(child)));
  const old = [...host.childNodes];
  for (const extra of old.slice(fresh.length)) extra.remove();
  for (const [index, node] of fresh.entries()) {
    if (old[index]) update(old[index], node);
    else host.append(node);
  }
}

function update(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.textContent !== fresh.textContent) old.textContent = fresh.textContent;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The Content-Security-Policy forbids the style attribute, but not the object behind it.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  patch(old, [...fresh.childNodes]);
}

function setAttributes(element, { style = {}, ...attributes }) {
  Object.assign(element.style, style);
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}
