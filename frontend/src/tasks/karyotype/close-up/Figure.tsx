import { useMemo } from "react";
import { computeBoundingBox, getBoxCorners } from "../../../canvas/boxes";
import { clamp } from "../../../canvas/view";
import { Cutout } from "../karyogram/Cutout";
import { getBoxStyle } from "../karyogram/Tile";
import { getNormalSegments, layOutSegments } from "../model/bands";
import { type Chromosome, DISCARDED, sortChromosomes } from "../model/cell";
import { computePathLength, computeSum, projectOntoPath } from "../model/geometry";
import { useElementSize } from "../model/hooks";
import { computeBandProfile } from "../model/pixels";
import { createStraightenedPose, getPose } from "../model/pose";
import { usePreferences, type WorkspaceState } from "../useWorkspaceState";
import { Handles } from "./Handles";
import { Ideogram } from "./Ideogram";

const [MARGIN_PX, BAND_LABEL_WIDTH_PX] = [14, 36];

/**
 * One chromosome beside its band profile and the ideogram of `classLabel`. When enlarged or possibly rearranged, it
 * also shows up to two others of that class.
 */
export function Figure({
  workspace,
  id,
  chromosome,
  classLabel,
}: {
  workspace: WorkspaceState;
  id: string;
  chromosome: Chromosome;
  classLabel: string;
}) {
  const { cellImage } = workspace;
  const { ref, width, height } = useElementSize();
  const { bandLevel, enlargedPane } = usePreferences();

  const layout = useMemo(() => layOutSegments(bandLevel, getNormalSegments(classLabel)), [bandLevel, classLabel]);
  const pose = getPose(chromosome);
  const [profile, straightenedPose] = useMemo(
    () => [computeBandProfile(cellImage, chromosome), createStraightenedPose(chromosome)] as const,
    [cellImage, pose],
  );
  const showsHomologues =
    (enlargedPane === "chromosome" || chromosome.warning === "structure") && classLabel !== DISCARDED;
  const homologues = sortChromosomes(workspace.chromosomes).filter(
    ([key, candidate]) => showsHomologues && key !== id && candidate.answer === classLabel,
  );
  const visibleEntries = [...homologues.slice(0, 2), [id, chromosome] as const].map(([key, entryChromosome]) => ({
    key,
    entryChromosome,
    pose: getPose(entryChromosome),
  }));

  const [profileWidth, ideogramWidth] = [0.12 * width, clamp(0.07 * width, 12, 30)];
  const availableWidth = width - profileWidth - ideogramWidth - BAND_LABEL_WIDTH_PX - 2.5 * MARGIN_PX;
  const [, top, , bottom] = computeBoundingBox(
    [straightenedPose, ...visibleEntries.map(({ pose }) => pose)].flatMap(({ box }) => getBoxCorners(box)),
  );
  const widths = visibleEntries.map(({ pose: { box } }) => box[2] - box[0]);
  const totalWidth = computeSum(widths);
  const scale = Math.max(Math.min((height - 2.5 * MARGIN_PX) / (bottom - top), availableWidth / totalWidth), 0.01);
  const centromereY = height / 2 - (scale * (top + bottom)) / 2;
  const left = 1.5 * MARGIN_PX + (availableWidth - totalWidth * scale) / 2;
  const centromereX = left + (totalWidth - pose.box[2]) * scale;
  const length = scale * computePathLength(chromosome.axis);
  const tipY = centromereY - scale * projectOntoPath(chromosome.axis, chromosome.centromere).arcLength;

  const profilePoints = profile.map(
    (intensity, step) => `${profileWidth * intensity},${(length * step) / (profile.length - 1)}`,
  );
  return (
    <div ref={ref} className="cell-figure cell-paper">
      <small className="clip">{chromosome.name}</small>
      {visibleEntries.map(({ key, entryChromosome, pose }, index) => {
        const [x0, x1] = [
          left + scale * computeSum(widths.slice(0, index)),
          left + scale * computeSum(widths.slice(0, index + 1)),
        ];
        const style = getBoxStyle([x0, centromereY + pose.box[1] * scale, x1, centromereY + pose.box[3] * scale]);
        return (
          <div key={key} className="cell-companion" style={style}>
            <Cutout {...{ cellImage, pose }} chromosome={entryChromosome} height={style.height} />
            {visibleEntries.length > 1 && <span>{key === id ? "selected" : classLabel}</span>}
          </div>
        );
      })}
      <svg
        {...{ width, height }}
        role="img"
        aria-label={`Band profile, beside ideogram ${classLabel} at ${bandLevel} bands`}
      >
        <g transform={`translate(${availableWidth + 1.75 * MARGIN_PX} ${tipY})`}>
          <polygon className="cell-profile" points={`0,0 ${profilePoints.join(" ")} 0,${length}`} />
          <g transform={`translate(${profileWidth + 0.5 * MARGIN_PX})`}>
            {layout.bands.length ? (
              <Ideogram layout={layout} width={ideogramWidth} height={length} isInverted={cellImage.banding === "Q"} />
            ) : null}
          </g>
        </g>
      </svg>
      <Handles {...{ workspace, id, chromosome, scale }} origin={[centromereX, centromereY]} />
    </div>
  );
}
