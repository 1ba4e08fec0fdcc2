// What test_page.py asks of the report in a browser. SYLLABLES maps each language to some of its own.
page => {
  const all = (selector, within = page) => [...within.querySelectorAll(selector)];
  const style = element => page.defaultView.getComputedStyle(element);
  const box = element => element.getBoundingClientRect();
  const texts = selector => all(selector).map(element => element.textContent);
  const root = page.documentElement;

  const faults = {overflow: [], hints: [], spills: [], small: [], collisions: [], faint: []};

  // WCAG's contrast, with translucent backgrounds blended on a canvas.
  const paint = page.createElement("canvas").getContext("2d", {willReadFrequently: true}), lights = {};
  const luminance = layers => lights[layers] ??= (() => {
    for (const colour of layers) { paint.fillStyle = colour; paint.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data]
      .map(c => c <= 10 ? c / 3294 : ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  })();
  const behind = element => element ? [...behind(element.parentElement), style(element).backgroundColor] : [];
  const contrast = element => {
    const both = [luminance([style(element).color]), luminance(behind(element))].map(light => light + 0.05);
    return Math.max(...both) / Math.min(...both);
  };

  let scrollers = 0;
  const inspect = (view, within) => {
    const shown = selector => all(selector, within).filter(element => element.checkVisibility());
    if (root.scrollWidth > root.clientWidth) faults.overflow.push(view);
    for (const scroller of shown(".scroll")) {
      const extra = scroller.scrollWidth - scroller.clientWidth;
      const hinted = box(scroller.querySelector(".hint")).height > 15;
      scrollers += extra > 2;
      if (extra > 2 ? !hinted : !extra && hinted) faults.hints.push(scroller.textContent);
    }
    for (const cell of shown("th, td, .cut > p"))
      if (cell.scrollWidth > cell.clientWidth + 1) faults.spills.push(cell.textContent);
    for (const text of shown("h2, h4, p, th, td, small, code, mark, label, .pill, .sample span"))
      if (text.textContent.trim() && contrast(text) < 4.5) faults.faint.push(text.outerHTML);
    for (const text of shown("svg text"))
      if (parseFloat(style(text).fontSize) * text.getScreenCTM().a < 11.5)
        faults.small.push(text.textContent);
    for (const label of shown(".graph text"))
      if (box(label).right > box(label.parentNode.querySelector("rect")).right)
        faults.spills.push(label.textContent);
    for (const chart of shown(".chart")) {
      const labels = all("text", chart), frame = box(chart.parentNode);
      labels.forEach((label, i) => {
        const a = box(label), others = labels.slice(i + 1).map(box);
        const hits = b => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        if (others.some(hits) || a.left < frame.left - 1 || a.right > frame.right + 1)
          faults.collisions.push(label.textContent);
      });
    }
  };
  inspect("the page", page);
  for (const label of all("label")) {
    label.click();
    inspect(label.textContent, label.nextElementSibling);
  }

  // As inline blocks, spans are shaped alone: the worst that a browser does to them.
  const width = (parts, font = "") => {
    const line = page.body.appendChild(page.createElement("div"));
    line.style = "position: fixed; white-space: pre";
    line.style.fontFamily = font;
    for (const part of parts)  // the width of a space or danda depends on its neighbours
      Object.assign(line.appendChild(page.createElement("span")),
        {textContent: part.replace(/[ ।]/g, ""), style: "display: inline-block"});
    const found = box(line).width;
    line.remove();
    return found;
  };
  const sample = all(".sample").find(p => p.querySelector("[class*='x']") && /^हि/.test(p.textContent));
  const text = sample.textContent, spans = [...sample.children].map(span => span.textContent);

  // Without a font, each code point is drawn as the same box as one that is unassigned.
  // A letter can have that box's size, so pixels decide, except where each box shows its code point.
  const pen = page.createElement("canvas").getContext("2d", {willReadFrequently: true}), missing = [];
  for (const element of root.clientWidth > 1000 ? [sample, page.querySelector("code")] : []) {
    pen.font = `40px ${style(element).fontFamily}`;
    const shape = text => {
      const m = pen.measureText(text);
      return [m.width, m.actualBoundingBoxRight, m.actualBoundingBoxAscent].join();
    };
    const pixels = text => {
      pen.clearRect(0, 0, 120, 60);
      pen.fillText(text, 0, 45);
      return new Uint32Array(pen.getImageData(0, 0, 120, 60).data.buffer).reduce((hash, n) => Math.imul(hash, 31) + (n >>> 24) | 0);
    };
    const tests = pixels("\u0378") === pixels("\u0379") ? [shape, pixels] : [shape];
    for (const [language, syllables] of Object.entries(SYLLABLES))
      for (const syllable of syllables)
        if (tests.every(of => of(syllable) === of("\u0378".repeat([...syllable].length)))) missing.push([language, syllable]);
  }

  const strokes = {};
  for (const line of all("polyline"))
    (strokes[line.textContent] ??= new Set()).add(style(line).stroke + style(line).strokeDasharray);
  return {
    faults, scrollers, missing,
    widths: {plain: width([text]), coloured: width(spans), cut: width([...text])},
    urdu: ["", "Noto Sans Arabic"].map(font => width(["کہتے"], font)),
    samples: all(".sample").map(p => [p.textContent, style(p).direction]),
    strokes: Object.fromEntries(Object.entries(strokes).map(([name, set]) => [name, [...set]])),
    dashes: all(".chart").map(chart => all("polyline", chart).map(line => style(line).strokeDasharray)),
    headings: texts("h2"),
    links: all("nav a").map(a => [a.textContent, page.querySelector(`${a.getAttribute("href")} h2`).textContent]),
    isDark: luminance(behind(page.body)) < 0.1,
    answers: texts(".answer").join(" "),
    sections: Object.fromEntries(all("section[id]").map(s => [s.querySelector("h2").textContent, s.textContent])),
    text: page.querySelector("main").textContent,
    passages: all(".half").filter(cell => cell.checkVisibility()).map(cell => box(cell).width),
    highlights: texts(".tabs mark"),
    terms: texts(".terms b"),
    code: texts(".verdicts code"),
    foreign: all("img, script, [src], [href]:not([href^='#'], [href='data:,'])").length,
    broken: all("[href^='#']").map(a => a.getAttribute("href").slice(1)).filter(id => !page.getElementById(id)),
  };
}
