/** w, x, y and z. */
export type Quaternion = [number, number, number, number];

/** Converts the row-major rotation matrix at `offset`. The result's w is never negative. */
export function matrixToQuaternion(matrix: ArrayLike<number>, offset: number): Quaternion {
  const getEntry = (row: number, column: number) => matrix[offset + 3 * row + column] as number;
  const [wx, wy, wz] = [
    getEntry(2, 1) - getEntry(1, 2),
    getEntry(0, 2) - getEntry(2, 0),
    getEntry(1, 0) - getEntry(0, 1),
  ];
  const [xy, xz, yz] = [
    getEntry(0, 1) + getEntry(1, 0),
    getEntry(0, 2) + getEntry(2, 0),
    getEntry(1, 2) + getEntry(2, 1),
  ];

  // Each row is the quaternion times one of its components. The row of the largest component loses the least to rounding.
  const rows: Quaternion[] = [
    [1 + getEntry(0, 0) + getEntry(1, 1) + getEntry(2, 2), wx, wy, wz],
    [wx, 1 + getEntry(0, 0) - getEntry(1, 1) - getEntry(2, 2), xy, xz],
    [wy, xy, 1 - getEntry(0, 0) + getEntry(1, 1) - getEntry(2, 2), yz],
    [wz, xz, yz, 1 - getEntry(0, 0) - getEntry(1, 1) + getEntry(2, 2)],
  ];
  const diagonal = rows.map((row, index) => row[index] as number);
  return normalizeQuaternion(rows[diagonal.indexOf(Math.max(...diagonal))] ?? (rows[0] as Quaternion));
}

export function normalizeQuaternion([w, x, y, z]: Quaternion): Quaternion {
  const scale = (w < 0 ? -1 : 1) / Math.sqrt(w * w + x * x + y * y + z * z);
  return [w * scale, x * scale, y * scale, z * scale];
}
