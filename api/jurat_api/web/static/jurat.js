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

const held = document.getElementById("held");
const tables = () => [...document.querySelectorAll("[data-live] .scroll")];
let views = [];
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const live = detail.requestConfig.elt.hasAttribute("data-live");
  // A live part outlasts a server's restart, and waits for a text selection in it to end.
  offline.hidden = !(live && detail.xhr.status >= 500);
  held.hidden = !live || getSelection().isCollapsed || !detail.target.contains(getSelection().anchorNode);
  if (!(offline.hidden && held.hidden)) detail.shouldSwap = false;
  views = tables().map((table) => [table.scrollLeft, table === document.activeElement]);
});

document.addEventListener("htmx:afterSwap", ({ detail }) => {
  if (detail.requestConfig.verb === "post") detail.target.scrollIntoView({ block: "nearest" });
  tables().forEach((table, place) => {
    table.scrollLeft = views[place]?.[0] ?? 0;
    if (views[place]?.[1]) table.focus({ preventScroll: true });
  });
});

// What is typed into a long form is kept by the tab until the form has gone through.
const draft = document.querySelector("form[data-keep]");
const fields = [...(draft?.querySelectorAll("textarea, select, input:not([type]), [type=url]") ?? [])];
const typed = JSON.parse(sessionStorage.getItem(location.href) ?? "{}");
for (const field of fields) {
  if (field.name in typed) field.value = typed[field.name];
  field.addEventListener("input", () => {
    typed[field.name] = field.value;
    sessionStorage.setItem(location.href, JSON.stringify(typed));
  });
}
document.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  if (detail.elt === draft && detail.xhr.getResponseHeader("HX-Redirect")) sessionStorage.removeItem(location.href);
});
document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  detail.elt.closest("form")?.querySelector(".outcome")?.replaceChildren();
});

// After a new login in another tab, this one's forms go on working.
const logins = new BroadcastChannel("csrf");
const tokens = () => document.querySelectorAll("[name=csrf]");
if (tokens()[0]?.value) logins.postMessage(tokens()[0].value);
logins.onmessage = ({ data }) => tokens().forEach((token) => (token.value = data));
