"use strict";

// Draws the figures that the server puts in .chart elements. Plotly is loaded only if there is one.
(() => {
  const source = document.currentScript.dataset.plotly;
  const drawn = new Set();
  let loading;

  function plotly() {
    loading ??= new Promise((resolve) => {
      const script = Object.assign(document.createElement("script"), { src: source });
      script.addEventListener("load", () => resolve(window.Plotly));
      document.head.append(script);
    });
    return loading;
  }

  function colours() {
    const page = getComputedStyle(document.body);
    return {
      font: { color: page.color, family: page.fontFamily, size: 12 },
      hoverlabel: { align: "left", bgcolor: page.backgroundColor, bordercolor: "#888", font: { color: page.color } },
    };
  }

  // A square leads to a page or, if its address starts with "POST ", presses a button.
  function follow(address) {
    if (!address.startsWith("POST ")) return location.assign(address);
    const url = new URL(address.slice("POST ".length), location);
    const form = document.getElementById("run-cell");
    form.action = url.pathname;
    for (const [name, value] of url.searchParams) form.elements[name].value = value;
    form.requestSubmit();
  }

  async function draw(element) {
    const holder = element.querySelector("script");
    if (!holder || element.closest("details:not([open])")) return; // a folded one has no width yet
    element.figure = holder.textContent; // live.js leaves a chart alone while this stays the same
    const figure = JSON.parse(element.figure);
    holder.remove();
    if (figure.phone && matchMedia("(max-width: 640px)").matches) {
      Object.assign(figure.layout, figure.phone.layout);
      Object.assign(element.style, { height: `${figure.layout.height}px`, minWidth: `${figure.phone.min_width}px` });
    }
    const Plotly = await plotly();
    if (!element.isConnected) return;
    const config = { displayModeBar: false, responsive: true, showSendToCloud: false };
    await Plotly.newPlot(element, figure.data, { ...figure.layout, ...colours() }, config);
    element.on("plotly_click", ({ points }) => {
      if (points[0].customdata) follow(points[0].customdata);
    });
    element.classList.add("drawn");
    drawn.add(element);
  }

  function drawAll() {
    for (const element of drawn) {
      if (!element.isConnected && drawn.delete(element)) window.Plotly.purge(element);
    }
    document.querySelectorAll(".chart").forEach(draw);
  }

  drawAll();
  document.addEventListener("htmx:afterSwap", drawAll);
  document.addEventListener("live:redrawn", drawAll);
  document.addEventListener("toggle", drawAll, true);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    document.querySelectorAll(".chart.drawn").forEach((element) => window.Plotly.relayout(element, colours()));
  });
})();
