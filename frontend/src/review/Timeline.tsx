import { Pause, Play, SkipBack, SkipForward, StepBack, StepForward } from "lucide-react";
import { type CSSProperties, useEffect, useState } from "react";
import { clamp } from "../canvas/view";
import { Commands } from "../ui/Commands";
import type { ReplayFrame } from "./replayFrames";

const SPEEDS = [0.5, 1, 2, 4];
const STEP_DURATION_MS = 1200; // milliseconds

interface Props {
  frames: ReplayFrame[];
  currentRevision: number;
  setRevision(revision: number): void;
  pinnedRevision?: number;
  /** The revisions that have a review flag. */
  flaggedRevisions: Set<number | null>;
}

export function Timeline({ frames, currentRevision, setRevision, pinnedRevision, flaggedRevisions }: Props) {
  const [isPlaying, setIsPlaying] = useState(false);
  const [speed, setSpeed] = useState(1);
  const lastRevision = frames.length;
  useEffect(() => {
    if (!isPlaying) return;
    if (currentRevision >= lastRevision) return setIsPlaying(false);
    const timer = setTimeout(() => setRevision(currentRevision + 1), STEP_DURATION_MS / speed);
    return () => clearTimeout(timer);
  }, [isPlaying, currentRevision, lastRevision, speed, setRevision]);

  function seekRevision(revision: number) {
    setIsPlaying(false);
    setRevision(clamp(revision, 1, lastRevision));
  }
  function togglePlayback() {
    if (!isPlaying && currentRevision >= lastRevision) setRevision(1);
    setIsPlaying(!isPlaying);
  }
  const controls = [
    { icon: SkipBack, label: "First step", keys: ["Home"], run: () => seekRevision(1) },
    { icon: StepBack, label: "Previous step", keys: [","], run: () => seekRevision(currentRevision - 1) },
    { icon: isPlaying ? Pause : Play, label: isPlaying ? "Pause" : "Play", keys: ["Space"], run: togglePlayback },
    { icon: StepForward, label: "Next step", keys: ["."], run: () => seekRevision(currentRevision + 1) },
    { icon: SkipForward, label: "Last step", keys: ["End"], run: () => seekRevision(lastRevision) },
  ];

  return (
    <div className="toolbar timeline">
      <Commands group="Replay" commands={controls} />
      <div className="track">
        <div className="marks" aria-hidden>
          {frames.map(({ event }, index) => (
            <span
              key={event.number}
              style={{ "--share": index / Math.max(lastRevision - 1, 1) } as CSSProperties}
              data-marked={flaggedRevisions.has(event.revision) || undefined}
              data-pinned={event.revision === pinnedRevision || undefined}
            >
              {event.changes.some(({ by_solver }) => by_solver) && <i className="solver" />}
              <i className={!event.actor ? "solver" : event.changes.length ? "person" : "other"} />
            </span>
          ))}
        </div>
        <input
          type="range"
          aria-label="Timeline"
          aria-valuetext={`Step ${currentRevision}: ${frames[currentRevision - 1]?.event.text}`}
          min={1}
          max={lastRevision}
          value={currentRevision}
          onChange={({ target }) => seekRevision(target.valueAsNumber)}
        />
      </div>
      <span className="position">
        {currentRevision} of {lastRevision}
      </span>
      <select aria-label="Speed" value={speed} onChange={({ target }) => setSpeed(Number(target.value))}>
        {SPEEDS.map((option) => (
          <option key={option} value={option}>
            {option}×
          </option>
        ))}
      </select>
    </div>
  );
}
