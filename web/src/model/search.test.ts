import { expect, test } from "vitest"
import { createSearch } from "./search"

const lowPriority = (title: string) => ({ title, code: `aws.${title}`, group: "Plugin aws", lowPriority: true })
const search = createSearch([
  ...["aws_default_vpc", "aws_vpc_endpoint", "aws_vpclattice", "aws_vpc", "aws_s3_bucket"].map(lowPriority),
  { title: "Network", code: "aws.network", group: "AWS", about: "A VPC with subnets." },
  { title: "Bucket", code: "aws.bucket", group: "AWS" },
])
const titles = (text: string) => search(text).map(({ title }) => title)

test("whole words and short names come first, and a match in a description last", () => {
  expect(titles("vpc")).toEqual(["aws_vpc", "aws_default_vpc", "aws_vpc_endpoint", "aws_vpclattice", "Network"])
})

test("a plugin's types do not bury the others, unless one is named exactly", () => {
  expect(titles("").slice(0, 2)).toEqual(["Network", "Bucket"])
  expect(titles("buck")).toEqual(["Bucket", "aws_s3_bucket"])
  expect(titles("AWS.aws_vpc")[0]).toBe("aws_vpc")
})
