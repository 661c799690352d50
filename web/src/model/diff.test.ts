import { expect, test } from "vitest"
import { diffWords, longTexts } from "./diff"

test("only text with several lines, or long on both sides, is diffed", () => {
  const long = "x".repeat(200)
  expect(longTexts({ before: null, after: "a\nb" })).toEqual({ before: "", after: "a\nb" })
  expect(longTexts({ before: long, after: `${long}y` })).toBeDefined()
  expect(longTexts({ before: "short", after: long })).toBeUndefined()
  expect(longTexts({ before: { $secret: true }, after: "a\nb" })).toBeUndefined()
})

test("a long line keeps only what is near its changes", () => {
  const [head, tail] = ["ab ".repeat(100), " cd".repeat(100)]
  expect(diffWords(`${head}old${tail}`, `${head}new${tail}`)).toEqual([
    `  ⋯ ${"ab ".repeat(10)}`,
    "-old",
    "+new",
    ` ${" cd".repeat(10)} ⋯ `,
  ])
})
