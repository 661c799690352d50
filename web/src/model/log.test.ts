import { expect, test } from "vitest"
import { literalRegExp, logSegments, stripAnsi } from "./log"

test("every colour becomes a readable hue, and other codes go", () => {
  const line = "\u001b[2K\u001b[31ma\u001b[38;5;27mb\u001b[38;2;0;200;0mc\u001b[30md\u001b]0;title\u0007"
  expect(stripAnsi(line)).toBe("abcd")
  expect(logSegments(line, undefined).map((piece) => piece.hue)).toEqual(["red", "blue", "green", undefined])
})

test("a search is plain text, and matches across colours", () => {
  const cut = logSegments("x a\u001b[32m.B y axb", literalRegExp("A.b"))
  expect(cut.filter((piece) => piece.found).map((piece) => piece.text)).toEqual(["a", ".B"])
})
