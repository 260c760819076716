"use strict";

// A key does what clicking the element with that `data-key` does, except while something is being typed.
document.addEventListener("keydown", (event) => {
  const typing = event.target.closest("textarea, select, input:not([type=radio], [type=checkbox])");
  if (typing && event.key === "Escape") typing.blur();
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const element = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!element) return;
  event.preventDefault();
  element.click();
  (document.getElementById(element.dataset.then) ?? element).focus();
});

const offline = document.getElementById("offline");
document.addEventListener("htmx:sendError", () => {
  offline.hidden = false;
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const live = detail.requestConfig.elt.hasAttribute("data-live");
  // A live part outlasts a server's restart, and waits for a text selection or a focus in it to end.
  offline.hidden = !(live && detail.xhr.status >= 500);
  const held = [document.activeElement, getSelection().isCollapsed ? null : getSelection().anchorNode];
  if (live && (!offline.hidden || held.some((node) => detail.target.contains(node)))) detail.shouldSwap = false;
});

document.addEventListener("htmx:afterSwap", ({ detail }) => {
  if (detail.requestConfig.verb === "post") detail.target.scrollIntoView({ block: "nearest" });
});
