import "../landmarks.css";
import "../stage/stage.css";
import "./collection.css";
import { useEffect, useLayoutEffect, useRef, useState } from "react";
import { LandmarkBar } from "./LandmarkBar";
import { LandmarkTable } from "./LandmarkTable";
import { SpecimenScene } from "./SpecimenScene";
import { useSpecimenShortcuts } from "./shortcuts";
import { type SpecimenWorkspaceProps, useSpecimenState } from "./useSpecimenState";

export default function SpecimenWorkspace(props: SpecimenWorkspaceProps) {
  return <SpecimenEditor key={props.item} {...props} />;
}

function SpecimenEditor(props: SpecimenWorkspaceProps) {
  const state = useSpecimenState(props);
  const canvas = useRef<HTMLCanvasElement>(null);
  const [scene, setScene] = useState<SpecimenScene>();
  useEffect(() => {
    const newScene = canvas.current ? new SpecimenScene(canvas.current, state) : undefined;
    setScene(newScene);
    return () => newScene?.surface.destroy();
  }, []);
  useLayoutEffect(() => scene && Object.assign(scene, { state }).surface.redraw());
  useSpecimenShortcuts(state, scene);

  const { status, fields } = props.hypothesis;
  return (
    <div className="pair-workspace">
      <div className="pair-body">
        <div className="pair-main">
          <div className="pair-remarks">
            {status === "waiting" && <p className="notice">Its landmarks are about to be proposed.</p>}
            {status === "not_aligned" && (
              <p className="notice warn">
                This image does not resemble the accepted specimens. Place two landmarks, then check all the others.
              </p>
            )}
          </div>
          <div className="pair-stage" data-placing={state.target ? true : undefined}>
            <figure>
              <div className="pair-pane" role="img" aria-label="The specimen, with its landmarks">
                <canvas ref={canvas} />
              </div>
              <figcaption className="clip">
                <strong>ID</strong> {fields.ID} {fields.SCALE && <strong>SCALE</strong>} {fields.SCALE}
              </figcaption>
            </figure>
          </div>
        </div>
        <LandmarkTable state={state} />
      </div>
      <LandmarkBar state={state} fitView={() => scene?.surface.fitToBounds()} />
    </div>
  );
}
