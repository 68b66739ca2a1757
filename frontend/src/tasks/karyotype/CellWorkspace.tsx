import "./workspace.css";
import { QueryFallback } from "../../ui/states";
import { CloseUp } from "./close-up/CloseUp";
import { Karyogram } from "./karyogram/Karyogram";
import { ModeBar } from "./karyogram/ModeBar";
import { useCellImage } from "./model/hooks";
import type { CellImage } from "./model/pixels";
import { Editor } from "./rearrangement/Editor";
import { PooledBar } from "./rearrangement/PooledBar";
import { UncheckedBar } from "./rearrangement/UncheckedBar";
import { Spread } from "./spread/Spread";
import { type CellWorkspaceProps, usePreferences, useWorkspaceState } from "./useWorkspaceState";

export default function CellWorkspace(props: CellWorkspaceProps) {
  const { query, cellImage } = useCellImage(props.item, props.hypothesis);
  return cellImage ? <CellEditor key={props.item} {...props} cellImage={cellImage} /> : <QueryFallback query={query} />;
}

function CellEditor({ cellImage, ...props }: CellWorkspaceProps & { cellImage: CellImage }) {
  const workspace = useWorkspaceState(props, cellImage);

  const { enlargedPane } = usePreferences();
  const visibleEnlargedPane = enlargedPane === "chromosome" && !workspace.chromosome ? undefined : enlargedPane;
  return (
    <div className="cell-workspace" data-banding={cellImage.banding}>
      <div className="cell-panes" data-enlarged={visibleEnlargedPane}>
        <div className="cell-main">
          <ModeBar workspace={workspace} />
          <UncheckedBar workspace={workspace} />
          <PooledBar
            item={props.item}
            entries={workspace.undecidedEntries ?? []}
            selectedIscn={workspace.chromosome?.rearrangement?.iscn}
          />
          <Karyogram workspace={workspace} />
        </div>
        <Spread workspace={workspace} />
        <CloseUp workspace={workspace} />
      </div>
      {workspace.isEditingStructure && workspace.dispatchAction && <Editor workspace={workspace} />}
    </div>
  );
}
