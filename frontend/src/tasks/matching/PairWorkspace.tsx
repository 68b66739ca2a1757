import "./landmarks.css";
import "./stage/stage.css";
import { type CSSProperties, useEffect, useLayoutEffect, useRef, useState } from "react";
import { SIDES } from "./model/pair";
import { AnswerBar } from "./panels/AnswerBar";
import { Contrast, type LevelsBySide } from "./panels/Contrast";
import { OverlayBar } from "./panels/OverlayBar";
import { PairTable } from "./panels/PairTable";
import { SolverNotices } from "./panels/SolverNotices";
import { ToolBar } from "./panels/ToolBar";
import { isPlacing } from "./stage/gestures";
import { buildCssFilter, DEFAULT_LEVELS } from "./stage/levels";
import { Stage } from "./stage/Stage";
import { useStageShortcuts } from "./stage/shortcuts";
import { type PairWorkspaceProps, useWorkspaceState, type WorkspaceState } from "./useWorkspaceState";

export default function PairWorkspace(props: PairWorkspaceProps) {
  return <PairEditor key={props.item} {...props} />;
}

function useStage(workspace: WorkspaceState) {
  const root = useRef<HTMLDivElement>(null);
  const [stage, setStage] = useState<Stage>();
  const initialWorkspace = useRef(workspace);
  useEffect(() => {
    const newStage = root.current ? new Stage(root.current, initialWorkspace.current) : undefined;
    setStage(newStage);
    return () => newStage?.destroy();
  }, []);
  useLayoutEffect(() => stage?.update(workspace));
  return { root, stage };
}

function PairEditor(props: PairWorkspaceProps) {
  const workspace = useWorkspaceState(props);
  const { root, stage } = useStage(workspace);
  const [levels, setLevels] = useState<LevelsBySide>({ moving: DEFAULT_LEVELS, fixed: DEFAULT_LEVELS });
  const [isContrastOpen, setContrastOpen] = useState(false);
  useStageShortcuts(workspace, stage);

  const { hypothesis, showOverlay, blendMode, blendAmount } = workspace;
  const sidesWithImages = SIDES.filter((side) => hypothesis[side].image);
  const style = {
    "--moving": buildCssFilter(levels.moving),
    "--fixed": buildCssFilter(levels.fixed),
    "--amount": blendAmount,
  };
  return (
    <div className="pair-workspace">
      <ToolBar
        workspace={workspace}
        stage={stage}
        isContrastOpen={isContrastOpen}
        setContrastOpen={sidesWithImages.length ? setContrastOpen : undefined}
      />
      <div className="pair-body">
        <div className="pair-main">
          <SolverNotices workspace={workspace} />
          <div
            ref={root}
            className="pair-stage"
            style={style as CSSProperties}
            data-overlay={showOverlay ? (hypothesis.moving.image ? blendMode : "points") : undefined}
            data-placing={isPlacing(workspace) || undefined}
          >
            {SIDES.map((side) => (
              <figure key={side} hidden={showOverlay && side === "moving"}>
                <div
                  className="pair-pane"
                  data-side={side}
                  role="img"
                  aria-label={`The ${side} side, with its points`}
                />
                <figcaption className="clip">
                  <strong>{showOverlay ? "Overlay" : side === "moving" ? "Moving" : "Fixed"}</strong>{" "}
                  {showOverlay && `${hypothesis.moving.name} on `}
                  {hypothesis[side].name}
                </figcaption>
              </figure>
            ))}
            {showOverlay && <OverlayBar workspace={workspace} />}
            {stage && sidesWithImages.length > 0 && (
              <Contrast
                {...{ stage, levels, setLevels }}
                sides={sidesWithImages}
                onClose={isContrastOpen ? () => setContrastOpen(false) : undefined}
              />
            )}
          </div>
        </div>
        {workspace.showTable && <PairTable workspace={workspace} />}
      </div>
      <AnswerBar workspace={workspace} />
    </div>
  );
}
