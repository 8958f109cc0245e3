// Keeps the two panes on the same op, and lists the changes between the steps.
offline.onApp = (app) => {
  const { collection, stepOf, differences } = offline.data;
  if (!differences) return;
  const ids = new Map(collection.graphs.map((graph) => [graph.id, new Set(graph.nodes.map((node) => node.id))]));
  const graphIn = (index) => app.paneIdToGraph[app.panes()[index]?.id]?.id;
  const selectGraph = app.selectGraphInPane.bind(app);
  const selectNode = app.selectNode.bind(app);

  // The graph of a step that shares most ops with another, if any does.
  const counterpart = (graphId, step) => {
    const shared = (other) => [...ids.get(graphId)].filter((id) => ids.get(other).has(id)).length;
    const ranked = [...ids.keys()].filter((other) => stepOf[other] === step).map((other) => [shared(other), other]);
    return ranked.reduce((best, next) => (next[0] > best[0] ? next : best), [0])[1];
  };
  const show = (index, graphId, nodeId) => {
    const pane = app.panes()[index];
    app.curInitialUiState.set(undefined);
    selectNode(pane.id, undefined);
    if (graphId !== graphIn(index)) {
      pane.subgraphBreadcrumbs = [];
      selectGraph(app.getGraphById(graphId), index);
    }
    // A picture that is still being laid out would lose the request.
    const reveal = () => {
      const renderer = window.me_test.renderers[index];
      if (graphIn(index) !== graphId) return;
      if (renderer?.curModelGraph.id === graphId && renderer.nodesToRender.length) app.setNodeToReveal(pane.id, nodeId);
      else setTimeout(reveal, 50);
    };
    if (nodeId) reveal();
  };

  app.selectGraphInPane = (graph, index, ...rest) => {
    const other = graphIn(1 - index);
    const isFollowed = other && graphIn(index) && stepOf[other] !== stepOf[graph.id];
    selectGraph(graph, index, ...rest);
    const followed = isFollowed && counterpart(graph.id, stepOf[other]);
    if (followed && followed !== other) show(1 - index, followed);
  };
  // The viewer itself follows only a click, and leaves the other pane's selection where an op has no counterpart.
  app.selectNode = (paneId, info) => {
    const other = 1 - app.getPaneIndexById(paneId);
    const isLeading = info?.nodeId && info.triggerNavigationSync !== false;
    selectNode(paneId, isLeading ? { ...info, triggerNavigationSync: true } : info);
    if (isLeading && !info.isGroupNode && ids.get(graphIn(other))?.has(info.nodeId) === false) {
      selectNode(app.panes()[other].id, undefined);
    }
  };
  const locate = app.curToLocateNodeInfo.set;
  app.curToLocateNodeInfo.set = (info) => locate(info && { ...info, select: true });

  const element = (name, text, ...children) => {
    const made = Object.assign(document.createElement(name), { textContent: text });
    made.append(...children);
    return made;
  };
  const items = differences.listed.map(({ mark, colour, title, detail, sides }) => {
    const link = Object.assign(element("a", title), { href: "#" });
    link.onclick = (event) => {
      event.preventDefault();
      const [from, to] = sides[1][1] ? [1, 0] : [0, 1];
      if (app.panes().length < 2) return show(0, ...sides[from]);
      show(from, ...sides[from]);
      show(to, counterpart(sides[from][0], stepOf[sides[to][0]]) ?? sides[to][0], sides[to][1]);
    };
    return element("li", "", offline.entry([mark, colour]), link, element("span", detail));
  });
  const { count } = differences;
  if (count > items.length) items.push(element("li", `and ${count - items.length} more`));
  const list = element("details", "", element("summary", `${count || "No"} change(s)`), element("ul", "", ...items));
  document.querySelector("footer").prepend(Object.assign(list, { id: "changes", open: count > 0 }));
  document.body.classList.add("steps");
};
