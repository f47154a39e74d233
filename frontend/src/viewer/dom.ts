export function make<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[K] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** Give a canvas a pixel for each device pixel of the given size, and return its cleared context, in device pixels. */
export function freshContext(canvas: HTMLCanvasElement, width: number, height: number): CanvasRenderingContext2D {
  const [deviceWidth, deviceHeight] = [Math.ceil(width * devicePixelRatio), Math.ceil(height * devicePixelRatio)];
  const context = canvas.getContext("2d")!;
  if (canvas.width !== deviceWidth) canvas.width = deviceWidth;
  if (canvas.height !== deviceHeight) canvas.height = deviceHeight;
  canvas.style.width = `${deviceWidth / devicePixelRatio}px`;
  canvas.style.height = `${deviceHeight / devicePixelRatio}px`;
  context.resetTransform();
  context.clearRect(0, 0, deviceWidth, deviceHeight);
  return context;
}
