const MAX_NAME_LENGTH = 26; // two lines of the item list

/** Each word keeps the separators that follow it. */
export const splitWords = (name: string) => name.split(/(?<=[\s_.-])(?=[^\s_.-])/);

/**
 * Shorten each name that exceeds MAX_NAME_LENGTH, without making two names look alike.
 *
 * Every word at which a name first differs from another is kept. The words after the last of those fill the remainder.
 */
export function abbreviateNames(names: string[]) {
  const nextWordsByPrefix = new Map<string, Set<string>>();
  for (const name of names.filter(({ length }) => length > MAX_NAME_LENGTH)) {
    let prefix = "";
    for (const word of [...splitWords(name), ""]) {
      nextWordsByPrefix.set(prefix, (nextWordsByPrefix.get(prefix) ?? new Set<string>()).add(word));
      prefix += word;
    }
  }
  return names.map((name) => {
    if (name.length <= MAX_NAME_LENGTH) return name;
    const words = splitWords(name);
    const isDistinctive = words.map((_, index) => nextWordsByPrefix.get(words.slice(0, index).join(""))?.size !== 1);
    const lastIndex = Math.max(isDistinctive.lastIndexOf(true), 0);
    let abbreviation = "";
    const appendEllipsis = () => abbreviation.replace(/[\s_.…-]*$/, "…");
    for (const [index, word] of words.entries()) {
      if (index > lastIndex && abbreviation.length + word.length > MAX_NAME_LENGTH) return appendEllipsis();
      if (index >= lastIndex || isDistinctive[index]) abbreviation += word;
      else abbreviation = appendEllipsis();
    }
    return abbreviation;
  });
}
