// A grid of images to tick. Names are set as text, never as markup.

export default function ({ data, parentElement, setStateValue }) {
  const grid = parentElement.querySelector(".tiles");
  const chosen = new Set(data.chosen);
  grid.style.setProperty("--side", `${data.side}px`);
  grid.replaceChildren(
    ...data.tiles.map(({ row, url, name, caption }) => {
      const tile = Object.assign(document.createElement("button"), { className: "tile", title: name });
      if (url) tile.append(Object.assign(document.createElement("img"), { src: url, alt: name }));
      tile.append(Object.assign(document.createElement("span"), { textContent: url ? caption : `${name} ${caption}` }));
      tile.setAttribute("aria-pressed", chosen.has(row));
      tile.onclick = () => {
        if (data.single) chosen.clear();
        if (!chosen.delete(row)) chosen.add(row);
        tile.setAttribute("aria-pressed", chosen.has(row));
        setStateValue("chosen", [...chosen]);
      };
      return tile;
    }),
  );
}
