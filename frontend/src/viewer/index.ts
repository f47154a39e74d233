// The viewer, for any page that shows tissue. Its styles are in styles/parts/viewer.css.
//
//   const viewer = new Viewer(element, image);
//   element.append(scaleBar(viewer), new Minimap(viewer).element);
//   toolbar.append(magnificationButtons(viewer), opacitySlider(viewer));
//   viewer.marks = [{ x: 120.5, y: 88, shape: 0, colour: "#00e676" }];
//   viewer.tapped.on(({ x, y }) => viewer.goTo({ x, y, scale: viewer.scaleAt(40) }, true));
export { magnificationButtons, opacitySlider, scaleBar } from "./controls";
export { paintCrop } from "./crop";
export { make } from "./dom";
export * from "./geometry";
export { markRadius, markSymbol, type Look, type ViewerMark } from "./marks";
export { Minimap } from "./minimap";
export { Signal } from "./signal";
export { TileStore } from "./tiles";
export { Viewer, type Decoration, type Tap } from "./viewer";
