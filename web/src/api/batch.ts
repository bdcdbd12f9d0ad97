/** Returns a function that has run called once, after a delay, however often it is called meanwhile. */
export function batched(run: () => void, delay: number): () => void {
  let isScheduled = false;
  return () => {
    if (!isScheduled) {
      isScheduled = true;
      setTimeout(() => {
        isScheduled = false;
        run();
      }, delay);
    }
  };
}
