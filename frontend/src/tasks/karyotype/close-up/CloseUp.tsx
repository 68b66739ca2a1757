import "./close-up.css";
import {
  ArrowLeftRight,
  ArrowUpDown,
  GitCompareArrows,
  Link2,
  Lock,
  Maximize2,
  MousePointerClick,
  MoveLeft,
  Ruler,
  Trash2,
} from "lucide-react";
import { useEffect, useState } from "react";
import { Button } from "../../../ui/Button";
import { type Command, Commands } from "../../../ui/Commands";
import { formatPercent } from "../../../ui/format";
import { useShortcuts } from "../../../ui/keys";
import { formatStatus, WARNINGS } from "../karyogram/Tile";
import type { BandLevel } from "../model/bands";
import { type Chromosome, DISCARDED, formatLabelTitle, isStructureUndecided } from "../model/cell";
import { buildCorrectionFields, isActiveMode } from "../model/modes";
import { Finding, FindingFigure, hasFinding, useFindingShortcuts } from "../rearrangement/Finding";
import { toggleEnlargedPane, usePreferences, type WorkspaceState } from "../useWorkspaceState";
import { Figure } from "./Figure";
import { moveAlongAxis } from "./Handles";
import { MAX_NOTE_COUNT, Notes } from "./Notes";
import { Sliders, wrapAngle } from "./Sliders";

const BAND_LEVELS: BandLevel[] = ["400", "550", "850"];
const ALTERNATIVE_KEYS = ["a", "b", "c"];

const formatProbability = (probability: number) => (probability < 0.01 ? "<1%" : formatPercent(probability));

interface Props {
  workspace: WorkspaceState;
  id: string;
  chromosome: Chromosome;
}

function buildCommands({ workspace, id, chromosome }: Props): Command[] {
  const { dispatchAction: act, adjustDisplay, pendingPair, mode, chromosomes } = workspace;
  const notes = chromosome.notes ?? [];
  const buildPairCommand = (type: "swap" | "join") => ({
    pressed: pendingPair?.type === type,
    run() {
      workspace.setTool(undefined);
      workspace.setPendingPair(pendingPair?.type === type ? undefined : { type, firstId: id });
    },
  });
  function toggleLock() {
    if (chromosome.locked) act?.({ type: "unlock", chromosomes: [id] });
    else
      act?.({ type: "confirm", ...buildCorrectionFields(mode, chromosomes, [id]), seen: { [id]: chromosome.answer } });
  }
  function addArrow() {
    const position = moveAlongAxis(chromosome, notes.findLast((note) => note.at)?.at ?? chromosome.centromere, 0.2);
    act?.({ type: "annotate", chromosome: id, notes: [...notes, { text: "", at: position }] });
  }
  const [isStraight, isDiscarded] = [!!chromosome.straight, chromosome.answer === DISCARDED];
  return [
    {
      icon: Lock,
      label: "Lock",
      keys: ["l"],
      pressed: chromosome.locked,
      disabled: chromosome.rearrangement?.confirmed,
      run: toggleLock,
    },
    { icon: ArrowLeftRight, label: "Swap with another", keys: ["s"], ...buildPairCommand("swap") },
    { icon: Link2, label: "Join with another", keys: ["j"], ...buildPairCommand("join") },
    {
      icon: ArrowUpDown,
      label: "Turn over",
      keys: ["f"],
      run: () => adjustDisplay({ angle: wrapAngle(chromosome.angle + 180) }),
    },
    {
      icon: Ruler,
      label: "Straighten",
      keys: ["t"],
      pressed: isStraight,
      run: () => adjustDisplay({ straight: !isStraight }),
    },
    { icon: MoveLeft, label: "Add an arrow", keys: ["v"], disabled: notes.length >= MAX_NOTE_COUNT, run: addArrow },
    {
      icon: GitCompareArrows,
      label: chromosome.rearrangement ? "Edit the rearrangement" : "Record a rearrangement",
      keys: ["Shift+e"],
      run: () => workspace.setIsEditingStructure(true),
    },
    {
      icon: Trash2,
      label: "Discard",
      keys: ["Delete"],
      disabled: isDiscarded && chromosome.locked,
      run: () => workspace.assignLabel(id, DISCARDED),
    },
  ];
}

/** The current label and its alternatives. Hovering over one shows that class in the figure. */
function LabelChoices({
  workspace,
  id,
  chromosome,
  setComparedLabel,
}: Props & { setComparedLabel(classLabel?: string): void }) {
  useEffect(() => () => setComparedLabel(undefined), [setComparedLabel]);
  const alternatives = chromosome.alternatives.map(([classLabel, probability], rank) => ({
    classLabel,
    probability,
    key: ALTERNATIVE_KEYS[rank],
  }));
  // While the structure is undecided, Enter answers that question instead.
  const choices =
    chromosome.locked || isStructureUndecided(chromosome)
      ? alternatives
      : [{ classLabel: chromosome.answer, probability: chromosome.confidence, key: "↵" }, ...alternatives];
  function selectAlternative({ key }: KeyboardEvent) {
    const alternative = alternatives.find((candidate) => candidate.key === key.toLowerCase());
    if (alternative) workspace.assignLabel(id, alternative.classLabel);
  }
  const moveCentromere = ({ key }: KeyboardEvent) =>
    workspace.adjustDisplay({
      centromere: moveAlongAxis(chromosome, chromosome.centromere, key === "ArrowUp" ? -0.02 : 0.02),
    });
  useShortcuts(
    "Choosing",
    workspace.dispatchAction && !workspace.tool
      ? [
          { keys: ALTERNATIVE_KEYS, label: "Take an alternative", run: selectAlternative },
          { keys: ["Shift+ArrowUp", "Shift+ArrowDown"], label: "Move the centromere", run: moveCentromere },
        ]
      : [],
  );
  return (
    <div className="cell-choices">
      {choices.map(({ classLabel, probability, key }) => (
        <Button
          key={key}
          aria-label={`${classLabel === chromosome.answer ? "Confirm" : "Move to"} ${classLabel}, ${formatProbability(probability)}`}
          isDisabled={!workspace.dispatchAction}
          preventFocusOnPress
          onHoverChange={(isHovered) => setComparedLabel(isHovered ? classLabel : undefined)}
          onPress={() => workspace.assignLabel(id, classLabel)}
        >
          {workspace.dispatchAction && <kbd data-key={key?.toUpperCase()} />}
          {classLabel === DISCARDED ? <Trash2 /> : <strong>{classLabel}</strong>}{" "}
          <span className="muted">{formatProbability(probability)}</span>
        </Button>
      ))}
    </div>
  );
}

function SelectedChromosome(props: Props) {
  const { workspace, id, chromosome } = props;
  const [comparedLabel, setComparedLabel] = useState<string>();
  const { bandLevel, enlargedPane } = usePreferences();
  const nextBandLevel = BAND_LEVELS[BAND_LEVELS.indexOf(bandLevel) + 1] ?? "400";
  const cycleBandLevel = () => usePreferences.setState({ bandLevel: nextBandLevel });
  useShortcuts("Ideogram", [{ keys: ["i"], label: "400, 550 or 850 bands", run: cycleBandLevel }]);
  const enlargeCommand: Command = {
    icon: Maximize2,
    label: "Enlarge the chromosome",
    keys: ["e"],
    pressed: enlargedPane === "chromosome",
    run: () => toggleEnlargedPane("chromosome"),
  };
  return (
    <>
      <div className="toolbar cell-bar">
        <Commands group="The selected chromosome" commands={workspace.dispatchAction ? buildCommands(props) : []} />
        <span className="spacer" />
        <Button
          variant="quiet"
          aria-label={`Ideogram at ${bandLevel} bands`}
          preventFocusOnPress
          onPress={cycleBandLevel}
        >
          {bandLevel} bands
        </Button>
        <Commands group="The close-up" commands={[enlargeCommand]} />
      </div>
      {hasFinding(chromosome) && <Finding {...props} />}
      {chromosome.rearrangement && !comparedLabel ? (
        <FindingFigure {...props} rearrangement={chromosome.rearrangement} />
      ) : (
        <Figure {...props} classLabel={comparedLabel ?? chromosome.answer} />
      )}
      <div className="cell-facts">
        <div>
          <h2>
            {formatLabelTitle(chromosome.answer)}
            {isActiveMode(workspace.mode) && !chromosome.locked && "?"}
          </h2>
          <p className={chromosome.doubtful ? "cell-doubt" : "muted"}>{formatStatus(chromosome)}</p>
          {chromosome.warning === "outline" && <p className="cell-doubt">{WARNINGS.outline.text}.</p>}
        </div>
        <LabelChoices key={id + chromosome.answer} {...props} setComparedLabel={setComparedLabel} />
        {workspace.dispatchAction && <Sliders {...{ workspace, chromosome }} />}
        <Notes key={id} {...{ workspace, id }} notes={chromosome.notes ?? []} />
      </div>
    </>
  );
}

export function CloseUp({ workspace }: { workspace: WorkspaceState }) {
  const { selectedId: id, chromosome } = workspace;
  useFindingShortcuts(workspace);
  return (
    <section
      className="cell-close-up"
      aria-label="The selected chromosome"
      data-rearranged={chromosome?.rearrangement ? true : undefined}
    >
      {id && chromosome ? (
        <SelectedChromosome {...{ workspace, id, chromosome }} />
      ) : (
        <div className="state">
          <MousePointerClick />
          <p>
            Select a chromosome to see it beside its ideogram.{" "}
            <span className="for-keyboard">
              <kbd>N</kbd> goes to the next doubtful one, and <kbd>?</kbd> lists every key.
            </span>
          </p>
        </div>
      )}
    </section>
  );
}
