// Unpacks what content.py wrote. Rows are in order of track, and a time is a frame's place in the video.

import { byId } from "./dom.js";

export async function loadData() {
  const bytes = Uint8Array.from(atob(byId("data").textContent), (letter) => letter.charCodeAt(0));
  const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  const { rows, frames, outlines, units } = data;
  rows.time = running(rows.time, Int32Array);
  for (const axis of ["x", "y"]) rows[axis] = running(rows[axis], Float64Array).map((value) => value * rows.grain);
  data.atTime = Array.from({ length: frames.count }, () => []);
  rows.time.forEach((time, row) => data.atTime[time].push(row));
  if (outlines) {
    for (const name of Object.keys(outlines)) outlines[name] = running(outlines[name], Int32Array);
  }
  data.pictures = new Pictures(JSON.parse(byId("pictures").textContent));
  data.place = new Map(data.tracks.id.map((id, place) => [id, place]));
  data.frameAt = (time) => frames.start + time * frames.step;
  data.clockAt = (time) => data.clock[time];
  data.timeAt = (clock) => data.clock.reduce((best, each, time) => (Math.abs(each - clock) < Math.abs(data.clock[best] - clock) ? time : best), 0);
  data.clockLabel = units.clock === "frame" ? "Frame" : `Time (${units.clock})`;
  return data;
}

function running(steps, Kind) {
  const sums = Kind.from(steps);
  for (let i = 1; i < sums.length; i++) sums[i] += sums[i - 1];
  return sums;
}

export function outlineOf({ pieces, corners, x, y }, row) {
  const path = new Path2D();
  for (let piece = pieces[row - 1] ?? 0; piece < pieces[row]; piece++) {
    const first = corners[piece - 1] ?? 0;
    path.moveTo(x[first], y[first]);
    for (let corner = first; corner < corners[piece]; corner++) path.lineTo(x[corner], y[corner]);
    path.closePath();
  }
  return path;
}

// Decodes a frame's picture when it is needed, so that memory doesn't grow with the video.
class Pictures {
  constructor(encoded) {
    this.encoded = encoded;
    this.frames = Object.keys(encoded).map(Number);
    this.last = {};
  }

  // The frame whose picture stands for this one: itself, or in a long video one shortly before.
  standIn(frame) {
    const spacing = this.frames.length > 1 ? this.frames[1] - this.frames[0] : 1;
    const nearest = this.frames[Math.floor((frame - this.frames[0]) / spacing)];
    return frame in this.encoded ? frame : nearest;
  }

  async load(frame) {
    if (frame === undefined) return null;
    if (this.last.frame !== frame) {
      const image = new Image();
      image.src = `data:image/jpeg;base64,${this.encoded[frame]}`;
      this.last = { frame, image: image.decode().then(() => image) };
    }
    return this.last.image;
  }
}
