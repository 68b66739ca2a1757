import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Check, MessageSquare, Pin, RotateCcw, X } from "lucide-react";
import { useState } from "react";
import { api, generateUuid, unwrapResponse } from "../../api/client";
import { currentUser } from "../../api/session";
import type { Case, Hypothesis, Item, Schemas } from "../../api/types";
import { outbox, storeEntry, useOutbox } from "../../sync/actions";
import { getCommentsKey } from "../../sync/cache";
import { filterWrites, isPending } from "../../sync/entries";
import { Avatar } from "../../ui/Avatar";
import { Button, IconButton } from "../../ui/Button";
import { formatCount, formatTime } from "../../ui/format";
import { EmptyState, QueryFallback } from "../../ui/states";
import type { TaskDefinition } from "../taskDefinition";
import { useTask } from "../taskRegistry";
import { buildItemParams } from "./transitions";

type Comment = Schemas["Comment"] & { isPending?: boolean };

interface Props {
  record: Case;
  item: Item;
  hypothesis: Hypothesis;
  selectedId: string | null;
  selectEntity(entity: string | null): void;
}

/** Return the query of the item's comments, and those comments with the pending writes applied. */
function useComments({ record, item }: Props) {
  const query = useQuery({
    queryKey: [...getCommentsKey(item.id), record.revision],
    queryFn: () => unwrapResponse(api.GET("/api/items/{item_id}/comments/", buildItemParams(item))),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const pendingEntries = useOutbox().filter(isPending);
  const resolutions = filterWrites(pendingEntries, record.id, "resolution");
  const savedComments = (query.data ?? []).map((comment): Comment => {
    const resolution = resolutions.findLast(({ write }) => write.comment === comment.id)?.write;
    return resolution ? { ...comment, resolver: resolution.resolved ? currentUser : null } : comment;
  });
  const pendingComments = filterWrites(pendingEntries, record.id, "comment")
    .filter(({ id, write }) => write.item === item.id && !savedComments.some((comment) => comment.id === id))
    .map(({ id, write: { text, thing } }): Comment => {
      return { id, text, thing, about: "", author: currentUser, created: "", resolver: null, isPending: true };
    });
  return { query, comments: [...savedComments, ...pendingComments] };
}

const formatEntity = (task: TaskDefinition, entity: Hypothesis["things"][string]) =>
  task.formatEntity?.(entity) ?? entity.name;

export const COMMENT_SHORTCUTS = {
  name: "Comments",
  shortcuts: [{ keys: ["$mod+Enter"], label: "Post what you typed" }],
};

function CommentForm({ record, item, hypothesis, selectedId, selectEntity }: Props) {
  const task = useTask(record.task);
  const draft = filterWrites(useOutbox(), record.id, "comment").find(
    ({ isDraft, write }) => isDraft && write.item === item.id,
  );
  const draftText = draft?.write.text ?? "";
  const entity = selectedId ? hypothesis.things[selectedId] : undefined;
  function storeComment(text: string, isDraft: boolean) {
    const id = draft?.id ?? generateUuid();
    if (!text) return outbox.removeEntry(id);
    const write = { type: "comment", item: item.id, text, thing: (entity && selectedId) ?? "" } as const;
    storeEntry({ id, case: record.id, itemName: item.name, description: "Your comment", write, isDraft });
  }
  const postComment = () => draftText.trim() && storeComment(draftText, false);
  return (
    <div className="composer">
      {entity ? (
        <div className="row">
          <Pin />
          <span className="clip spacer">{formatEntity(task, entity)}</span>
          <IconButton icon={X} label="Do not pin it" onPress={() => selectEntity(null)} />
        </div>
      ) : (
        <small className="muted">Select a {task.selectionNoun ?? task.entityNoun} to pin this to it.</small>
      )}
      {record.status === "signed" && <small className="muted">A comment does not change the signed report.</small>}
      <textarea
        aria-label="Your comment"
        placeholder="Write a comment"
        rows={3}
        maxLength={2000}
        value={draftText}
        onChange={({ target }) => storeComment(target.value, true)}
        onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && postComment()}
      />
      <Button variant="primary" isDisabled={!draftText.trim()} onPress={postComment}>
        Comment
      </Button>
    </div>
  );
}

const isOpenToComment = ({ may_comment, trashed }: Case) => may_comment && !trashed;

function CommentEntry({ comment, record, item, hypothesis, selectedId, selectEntity }: Props & { comment: Comment }) {
  const task = useTask(record.task);
  const { id, author, resolver } = comment;
  const entity = hypothesis.things[comment.thing];

  function toggleResolved() {
    storeEntry({
      id: generateUuid(),
      case: record.id,
      itemName: item.name,
      description: `${resolver ? "Reopening" : "Resolving"} a comment by ${author.name}`,
      write: { type: "resolution", item: item.id, comment: id, resolved: !resolver },
    });
  }

  return (
    <li className="comment" aria-current={comment.thing === selectedId || undefined}>
      <div className="row">
        <Avatar user={author} />
        <div className="spacer clip">
          <strong>{author.name}</strong>
          <small className="muted">{comment.isPending ? "Waiting to be sent" : formatTime(comment.created)}</small>
        </div>
        {!comment.isPending && isOpenToComment(record) && (record.role !== "guest" || author.id === currentUser.id) && (
          <IconButton
            icon={resolver ? RotateCcw : Check}
            label={resolver ? "Reopen" : "Resolve"}
            onPress={toggleResolved}
          />
        )}
      </div>
      {comment.thing && (
        <button type="button" className="badge accent" disabled={!entity} onClick={() => selectEntity(comment.thing)}>
          <Pin />{" "}
          <span className="clip">{entity ? formatEntity(task, entity) : `${comment.about}, since removed`}</span>
        </button>
      )}
      {!comment.thing && comment.about && <small className="muted">On {comment.about} of the blind reading</small>}
      <p>{comment.text}</p>
      {resolver && <small className="muted">Resolved by {resolver.name}</small>}
    </li>
  );
}

export function Comments(props: Props) {
  const { query, comments } = useComments(props);
  const [showsResolved, setShowsResolved] = useState(false);
  const resolvedCount = comments.filter(({ resolver }) => resolver).length;
  const visibleComments = comments.filter(({ resolver }) => showsResolved || !resolver);
  return (
    <>
      <div className="row">
        <h2 className="spacer">Comments</h2>
        {resolvedCount > 0 && (
          <Button variant="quiet" aria-pressed={showsResolved} onPress={() => setShowsResolved(!showsResolved)}>
            {resolvedCount} resolved
          </Button>
        )}
      </div>
      {!query.data && <QueryFallback query={query} />}
      {visibleComments.length ? (
        <ol className="comments">
          {visibleComments.map((comment) => (
            <CommentEntry key={comment.id} comment={comment} {...props} />
          ))}
        </ol>
      ) : (
        query.data && <EmptyState icon={MessageSquare} title={resolvedCount ? "All resolved" : "No comments"} />
      )}
      {isOpenToComment(props.record) && <CommentForm {...props} />}
    </>
  );
}

export function CommentCount({ item: { open_comments } }: { item: Item }) {
  const label = formatCount(open_comments, "open comment");
  return (
    open_comments > 0 && (
      <span className="badge accent comment-count" role="img" aria-label={label} title={label}>
        {open_comments}
      </span>
    )
  );
}
