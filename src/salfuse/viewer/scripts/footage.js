// Frames by their number. A video element only tells roughly where it is, and a page on disk may
// not save its picture, so packets are decoded here, each with its frame's number as its timestamp.
{
  const { loadStretch, lastUpTo } = salfuse;
  const QUEUED = 2;
  /** Older Safari gives H.264's frames in the order of decoding, so up to this many come early. */
  const REORDERED = 16;

  class Footage {
    #decoder = null;
    #ready = [];
    #shown = null;
    #wanted = 0;
    #next = 0;
    #ended = false;
    #error = null;
    #wake = () => {};

    /** @param {string} home @param {FootageData} about */
    constructor(home, about) {
      this.home = home;
      this.about = about;
    }

    /** Promise a frame of the clip, good until the next call. Calls must not overlap. */
    async frame(index) {
      const frame = await this.#decoded(index);
      // Turning a frame into colours is the slowest step, so it is done once for all panels.
      if (this.#shown?.frame !== frame) {
        this.#shown?.bitmap.close();
        this.#shown = { frame, bitmap: await createImageBitmap(frame) };
      }
      return this.#shown.bitmap;
    }

    async #decoded(index) {
      const wanted = this.about.isStill ? 0 : this.about.first + index;
      const key = this.about.keyframes[lastUpTo(this.about.keyframes, wanted)];
      if (!this.#decoder || wanted < this.#wanted || key > this.#next) this.#startAt(key);
      this.#wanted = wanted;
      for (;;) {
        this.#dropPassed();
        if (this.#ready[0]?.timestamp === wanted) return this.#ready[0];
        if (this.#error || this.#ended || this.#ready.length > REORDERED + QUEUED) {
          const cause = this.#error?.message ?? "the video is damaged there";
          this.close();
          throw new Error(`Frame ${index} cannot be shown: ${cause}`);
        }
        if (this.#next <= this.about.packets && this.#decoder.decodeQueueSize < QUEUED)
          await this.#feed();
        else
          await new Promise((resolve) => {
            this.#wake = () => resolve();
          });
      }
    }

    close() {
      for (const frame of this.#ready.splice(0)) frame.close();
      if (this.#decoder && this.#decoder.state !== "closed") this.#decoder.close();
      this.#decoder = null;
    }

    #startAt(key) {
      this.close();
      if (!window.VideoDecoder) {
        throw new Error(
          "This browser cannot show the video. Use a recent Chrome, Edge, Firefox or Safari.",
        );
      }
      [this.#next, this.#ended, this.#error] = [key, false, null];
      this.#decoder = new VideoDecoder({
        output: (frame) => {
          this.#ready.push(frame);
          this.#ready.sort((a, b) => a.timestamp - b.timestamp);
          this.#dropPassed();
          this.#wake();
        },
        error: (error) => {
          this.#error = error;
          this.#wake();
        },
      });
      this.#decoder.ondequeue = () => this.#wake();
      // Decoders on graphics cards stall when some of their frames are held.
      this.#decoder.configure({
        codec: this.about.codec,
        description: this.about.description.length
          ? new Uint8Array(this.about.description)
          : undefined,
        hardwareAcceleration: "prefer-software",
      });
    }

    #dropPassed() {
      while (this.#ready[0]?.timestamp < this.#wanted) this.#ready.shift().close();
    }

    async #feed() {
      const [decoder, place] = [this.#decoder, this.#next++];
      if (place === this.about.packets) {
        const end = () => {
          this.#ended ||= decoder === this.#decoder;
          this.#wake();
        };
        decoder.flush().then(end, end);
        return;
      }
      const { values, buffer, row } = await loadStretch(
        `${this.home}/footage`,
        this.about.starts,
        place,
      );
      if (decoder.state === "closed") return;
      const { keyframes } = this.about;
      decoder.decode(
        new EncodedVideoChunk({
          type: keyframes[lastUpTo(keyframes, place)] === place ? "key" : "delta",
          timestamp: values.numbers[row],
          data: new Uint8Array(buffer).subarray(values.ends[row - 1] ?? 0, values.ends[row]),
        }),
      );
    }

    /** Draw a frame upright, over (0, 0) to (width, height). */
    draw(context, frame, width, height) {
      const [transposed, across, down] = this.about.orientation;
      context.save();
      context.transform(
        across ? -width : width,
        0,
        0,
        down ? -height : height,
        across ? width : 0,
        down ? height : 0,
      );
      if (transposed) context.transform(0, 1, 1, 0, 0, 0);
      context.drawImage(frame, 0, 0, 1, 1);
      context.restore();
    }
  }

  Object.assign(salfuse, { Footage });
}
