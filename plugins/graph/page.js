// Plays the part of Model Explorer's server, with what the page holds.
window.offline = (() => {
  const data = JSON.parse(document.getElementById("data").textContent);
  const overlays = Object.keys(data.overlays);

  const endpoints = {
    "/api/v1/get_extensions": () => [
      { id: "builtin_json", type: "adapter", name: "JSON adapter", description: "", fileExts: ["json"] },
    ],
    "/api/v1/check_new_version": () => ({ version: "", runningVersion: "" }),
    "/api/v1/notify_user_provided_model_path": () => ({}),
    "/api/v1/read_text_file": (query) => ({
      content: JSON.stringify(data.overlays[query.get("path")] ?? data.collection),
    }),
  };
  window.fetch = async (url) => {
    const [path, query] = String(url).split("?");
    if (path in data.files) return new Response(data.files[path]);
    if (path in endpoints) return new Response(JSON.stringify(endpoints[path](new URLSearchParams(query))));
    return new Response("", { status: 404 });
  };
  window.EventSource = class extends EventTarget {};

  // The app's router must take this file for its root, and a file may not rewrite its own address.
  document.head.appendChild(document.createElement("base")).href = location.href;
  history.pushState = history.replaceState = history.back = () => {};

  // What the user has set in the viewer wins over these.
  const defaults = {
    model_explorer_settings: { show_welcome_card: false, use_svg_text_renderer: data.hasUnicode },
    model_explorer_show_on_edge_item_v3: { type: "Tensor shape" },
    model_explorer_show_on_node_item_types_v2: {
      "Op node attributes": { selected: true, filterRegex: "^(value|callee|call_target_name|[^:]*sharding):" },
      "Layer node attributes": { selected: true, filterRegex: "^(time|flops):" },
    },
  };
  const getItem = Storage.prototype.getItem;
  Storage.prototype.getItem = function (key) {
    return getItem.call(this, key) ?? JSON.stringify(defaults[key]) ?? null;
  };

  const start = {
    models: [{ url: "graph.json", adapterId: "builtin_json" }],
    uiState: { paneStates: data.panes },
    nodeData: overlays,
    sync: data.panes.length > 1 ? { mode: "match_node_id" } : undefined,
  };
  const runNames = {};
  const legend = document.getElementById("legend");
  const entry = ([meaning, colour]) => {
    const chip = document.createElement("span");
    chip.textContent = meaning;
    chip.className = "chip";
    chip.style.background = colour;
    return chip;
  };
  return {
    data,
    entry,
    runNames,
    onRun: (id) => legend.replaceChildren(...(data.legends[runNames[id]] ?? []).map(entry)),
    sameRun: (runs, id) => (runs.find((run) => run.runId === id) ?? runs.at(-1)).runId,
    images: data.images,
    workerUrl: URL.createObjectURL(new Blob([data.worker], { type: "text/javascript" })),
    query: () => new URLSearchParams({ data: JSON.stringify(start) }),
  };
})();
