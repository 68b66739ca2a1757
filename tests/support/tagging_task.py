"""A minimal task that no shared code knows about: tag each word of a text file as a noun or a verb."""

from hashlib import sha256
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from structip_web.errors import InputError
from structip_web.hypothesis import Entity, Hypothesis, Summary
from structip_web.interaction.protocol import Accept, Action, Analysis, Edit, EntityId, ItemUpload, Task

MODEL_CONFIDENCE = 0.96


class TaggingOptions(BaseModel):
    pass


class TagWord(Action):
    type: Literal["tag"]
    word: EntityId
    tag: Literal["noun", "verb"]


TaggingAction = Annotated[TagWord | Accept, Field(discriminator="type")]


class TaggingTask(Task):
    """Proposes "noun" for every word. Tagging a word also changes its unlocked repetitions."""

    roles = ("text",)
    options = TaggingOptions
    actions = TypeAdapter(TaggingAction)
    action_type = TaggingAction
    hypothesis_type = Hypothesis
    has_class_labels = True

    def group_uploads(self, uploads, options):
        for source in uploads["text"]:
            if source.data.split():
                yield ItemUpload(source.name, {"text": [source]}, sha256(source.data).hexdigest())
            else:
                yield InputError(f"{source.name} contains no words.")

    def analyse(self, uploads, options):
        words = uploads["text"][0].data.decode().split()
        return Analysis({f"w{index}": word for index, word in enumerate(words, 1)}, pictures=[], model="tagger 1")

    def apply_action(self, state, action):
        if isinstance(action, Accept):
            return Edit("accepted all tags", {word_id: {"tag": tag} for word_id, tag in action.seen.items()})
        return Edit(f"tagged {state.evidence[action.word]} as a {action.tag}", {action.word: {"tag": action.tag}})

    def solve(self, state):
        tags_by_word = {state.evidence[word_id]: record["tag"] for word_id, record in sorted(state.feedback.items())}
        entities = {
            word_id: Entity(
                name=word,
                answer=state.feedback.get(word_id, {}).get("tag", tags_by_word.get(word, "noun")),
                confidence=MODEL_CONFIDENCE,
                locked=word_id in state.feedback,
            )
            for word_id, word in state.evidence.items()
        }
        unlocked_count = len(entities) - len(state.feedback)
        summary = Summary(headline=f"{len(entities)} words", to_check=unlocked_count, accepted=not unlocked_count)
        return Hypothesis(things=entities, summary=summary).model_dump(mode="json", exclude_none=True)

    def build_assignment_action(self, state, entity_id, answer):
        return {"type": "tag", "word": entity_id, "tag": answer}

    def find_doubtful_entities(self, hypothesis):
        return [word_id for word_id, entity in hypothesis["things"].items() if not entity["locked"]]
