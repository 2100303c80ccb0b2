// workerd ends a request's timers and I/O 30 seconds after its client has gone, or at once when it passes a
// limit. Its promises then never settle. Work that others may wait for therefore shows that it is alive.

import { waitUntil } from "cloudflare:workers";

import type { Sustain } from "../waiting.js";

const BEAT_MILLIS = 1000;
const BEATS_IN_A_ROUND = 5;

interface Heartbeat {
  lastBeat: number;
  onLost: (() => void) | undefined;
}

const heartbeats = new Set<Heartbeat>();
/** Counts everyone's beats. A clock would mistake a long computation, which delays all timers, for death. */
let beats = 0;

function buryThoseSilentSince(beat: number): void {
  for (const heartbeat of heartbeats) {
    if (heartbeat.lastBeat >= beat) continue;
    heartbeats.delete(heartbeat);
    heartbeat.onLost?.();
  }
}

export const sustain: Sustain = (work, onLost) => {
  const heartbeat = { lastBeat: ++beats, onLost };
  let [roundBegan, ownBeats] = [beats, 0];
  // The timer also keeps workerd from ending, as hung, a request that waits for another.
  const timer = setInterval(() => {
    heartbeat.lastBeat = ++beats;
    if (++ownBeats % BEATS_IN_A_ROUND) return;
    buryThoseSilentSince(roundBegan);
    roundBegan = beats;
  }, BEAT_MILLIS);
  const end = () => {
    clearInterval(timer);
    heartbeats.delete(heartbeat);
  };
  heartbeats.add(heartbeat);
  waitUntil(work.then(end, end));
  return work;
};
