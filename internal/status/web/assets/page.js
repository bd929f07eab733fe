// The page works without this script, which searches as you type and keeps the page current.
"use strict";

const search = document.querySelector("input[name=search]");
let loading, typing;

async function load() {
  loading?.abort();
  const mine = (loading = new AbortController());
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.any([mine.signal, AbortSignal.timeout(20000)]) });
    const main = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
    const old = document.querySelector("main");
    for (const open of old.querySelectorAll("details[open]")) {
      main.querySelector("#" + open.id)?.setAttribute("open", "");
    }
    if (!main.isEqualNode(old)) old.replaceWith(main);
    document.querySelector("#offline").hidden = true;
  } catch {
    if (!mine.signal.aborted) document.querySelector("#offline").hidden = false;
  } finally {
    if (loading === mine) loading = undefined;
  }
}

search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    history.replaceState(null, "", "?" + new URLSearchParams({ search: search.value }));
    load();
  }, 150);
});

setInterval(() => {
  const inUse = getSelection().type === "Range" && document.activeElement !== search || document.querySelector("main :focus-visible");
  if (!document.hidden && !loading && !inUse) load();
}, 5000);
