// The page works without this script, which searches as you type and keeps the page current.
"use strict";

const search = document.querySelector("input[name=search]");
const offline = document.querySelector("#offline");
let loading, typing;
let loadedAt = new Date();

function keyOf(node) {
  return [node.nodeName, node.id, node.dataset?.key, node.rel].join(" ");
}

// update makes old look like next, and keeps every node that it can, so that the focus and a selection stay.
function update(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  if (old.open) next.setAttribute("open", "");
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const unused = new Map();
  for (const child of old.childNodes) {
    if (!unused.has(keyOf(child))) unused.set(keyOf(child), []);
    unused.get(keyOf(child)).push(child);
  }
  const children = [...next.childNodes].map((child) => {
    const kept = unused.get(keyOf(child))?.shift();
    if (kept) update(kept, child);
    return kept ?? child;
  });
  for (const child of [...unused.values()].flat()) child.remove();
  // A node loses the focus and its selection when it is moved, so the others move around the one that has them.
  const inUse = [document.activeElement, getSelection().anchorNode];
  let following = null;
  for (const child of children.reverse()) {
    const staysPut = child.parentNode === old && (child.nextSibling === following || inUse.some((node) => child.contains(node)));
    if (!staysPut) {
      old.insertBefore(child, following);
    } else {
      // What stands between it and following belongs further up, and is put back there.
      while (child.nextSibling && child.nextSibling !== following) child.nextSibling.remove();
    }
    following = child;
  }
}

async function load() {
  loading?.abort();
  const mine = (loading = new AbortController());
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.any([mine.signal, AbortSignal.timeout(10000)]) });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const main = page.querySelector("main#signpost");
    if (!main) throw new Error("the reply is not a status page");
    update(document.querySelector("main"), main);
    document.title = page.title;
    loadedAt = new Date();
    offline.hidden = true;
  } catch {
    if (!mine.signal.aborted) {
      offline.querySelector("time").textContent = loadedAt.toLocaleString();
      offline.hidden = false;
    }
  } finally {
    if (loading === mine) loading = undefined;
  }
}

search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    history.replaceState(null, "", "?" + new URLSearchParams(new FormData(search.form)));
    load();
  }, 150);
});

function refresh() {
  if (!document.hidden && !loading) load();
}

setInterval(refresh, 5000);
document.addEventListener("visibilitychange", refresh);
