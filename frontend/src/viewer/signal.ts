/** One kind of event, with typed listeners. */
export class Signal<T = void> {
  private readonly listeners = new Set<(value: T) => void>();

  /** Returns a function that ends the listening. */
  on(listener: (value: T) => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  emit(value: T): void {
    for (const listener of this.listeners) listener(value);
  }
}
