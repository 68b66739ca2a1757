"""The chromosome classes and their order in a karyogram."""

AUTOSOMES: tuple[str, ...] = tuple(str(number) for number in range(1, 23))
SEX_CHROMOSOMES: tuple[str, ...] = ("X", "Y")
CLASSES: tuple[str, ...] = (*AUTOSOMES, *SEX_CHROMOSOMES)
MARKER = "mar"

Label = str | None
# The column order of every score matrix. None labels an object that is not one complete chromosome, and discards it.
LABELS: tuple[Label, ...] = (*CLASSES, MARKER, None)

# The Denver groups, by size and centromere position. X resembles group C and Y group G, but they are shown separately.
DENVER_GROUPS: dict[str, tuple[str, ...]] = {
    "A": AUTOSOMES[0:3],
    "B": AUTOSOMES[3:5],
    "C": AUTOSOMES[5:12],
    "D": AUTOSOMES[12:15],
    "E": AUTOSOMES[15:18],
    "F": AUTOSOMES[18:20],
    "G": AUTOSOMES[20:22],
    "sex": SEX_CHROMOSOMES,
}
# The groups in each row of a karyogram, from the top.
KARYOGRAM_ROWS: tuple[tuple[str, ...], ...] = (("A", "B"), ("C",), ("D", "E"), ("F", "G", "sex"))
