import { getPictureUrl } from "../../../api/client";
import type { Schemas } from "../../../api/types";
import { transformBox } from "../../../canvas/boxes";
import { type Box, clamp } from "../../../canvas/view";
import type { Side } from "../model/pair";
import { createMapping, getScale } from "../model/transform";

const RETRY_DELAY_MS = 3000;
/** Further tiles are requested by a later draw if they are still visible, so zooming leaves no backlog of requests. */
const MAX_CONCURRENT_REQUESTS = 3;
const MAX_CACHED_TILES = 300;

interface Tile {
  name: string;
  left: number;
  top: number;
  /** Image pixels per tile pixel. */
  downsampleFactor: number;
}

/**
 * An image's tile pyramid. A tile is fetched when it first becomes visible, and coarser tiles are drawn until it loads.
 */
export class Pyramid {
  private readonly requestedNames = new Set<string>();
  /** In order of last use. */
  private readonly loadedTiles = new Map<string, HTMLImageElement>();
  private requestCount = 0;

  constructor(
    private readonly item: string,
    private readonly side: Side | "specimen",
    private image: Schemas["PairImage"],
    private readonly onChange: () => void,
  ) {}

  setChannel(channel?: number | null) {
    if (channel === this.image.channel) return;
    this.image = { ...this.image, channel };
    this.onChange();
  }

  /** Draw the tiles that cover `box` on the canvas. `matrix` maps image coordinates to canvas pixels. */
  draw(context: CanvasRenderingContext2D, matrix: DOMMatrix, box: Box) {
    const coarsestLevel = this.image.levels - 1;
    const targetLevel = clamp(Math.floor(-Math.log2(getScale(matrix))), 0, coarsestLevel);
    const visibleBox = transformBox(createMapping(matrix.inverse()), box);
    const [backgroundTiles, targetTiles] = [
      this.listTiles(coarsestLevel, visibleBox),
      this.listTiles(targetLevel, visibleBox),
    ];
    for (const { name } of [...backgroundTiles, ...targetTiles]) this.fetchTile(name);

    // The background tiles also fill the seams between the finer tiles.
    const tiles = targetLevel < coarsestLevel ? backgroundTiles : [];
    if (!targetTiles.every(({ name }) => this.loadedTiles.has(name))) {
      for (let level = coarsestLevel - 1; level > targetLevel; level--)
        tiles.push(...this.listTiles(level, visibleBox));
    }
    context.setTransform(matrix);
    for (const { name, left, top, downsampleFactor } of [...tiles, ...targetTiles]) {
      const tileImage = this.loadedTiles.get(name);
      if (!tileImage) continue;
      this.loadedTiles.delete(name);
      this.loadedTiles.set(name, tileImage);
      context.drawImage(tileImage, left, top, tileImage.width * downsampleFactor, tileImage.height * downsampleFactor);
    }
  }

  private listTiles(level: number, [x0, y0, x1, y1]: Box): Tile[] {
    const [downsampleFactor, { width, height, tile: tileSize, channel }] = [2 ** level, this.image];
    const tileExtent = tileSize * downsampleFactor;
    const prefix = typeof channel === "number" ? `${this.side}.${channel}` : this.side;
    const listIndices = (low: number, high: number, size: number) => {
      const firstIndex = Math.max(Math.floor((low + 0.5) / tileExtent), 0);
      const lastIndex = Math.floor(Math.min(high + 0.5, size - 1) / tileExtent);
      return Array.from({ length: lastIndex - firstIndex + 1 }, (_, index) => firstIndex + index);
    };
    return listIndices(x0, x1, width).flatMap((column) =>
      listIndices(y0, y1, height).map((row) => ({
        name: `${prefix}-${level}-${column}-${row}.webp`,
        left: column * tileExtent - 0.5,
        top: row * tileExtent - 0.5,
        downsampleFactor,
      })),
    );
  }

  private fetchTile(name: string) {
    if (this.requestedNames.has(name) || this.requestCount >= MAX_CONCURRENT_REQUESTS) return;
    this.requestedNames.add(name);
    this.requestCount++;
    const tileImage = Object.assign(new Image(), { src: getPictureUrl(this.item, name) });
    tileImage
      .decode()
      .finally(() => this.requestCount--)
      .then(
        () => this.cacheTile(name, tileImage),
        async () => {
          this.onChange(); // requests the other tiles
          await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
          this.requestedNames.delete(name);
        },
      )
      .then(this.onChange);
  }

  private cacheTile(name: string, tileImage: HTMLImageElement) {
    this.loadedTiles.set(name, tileImage);
    for (const oldestName of this.loadedTiles.keys()) {
      if (this.loadedTiles.size <= MAX_CACHED_TILES) break;
      this.loadedTiles.delete(oldestName);
      this.requestedNames.delete(oldestName);
    }
  }

  get isLoading() {
    return this.loadedTiles.size < this.requestedNames.size;
  }
}
