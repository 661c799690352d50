// A chunk of its own: a module may name any icon, and the first paint should not wait for them all.
export * from "lucide-react"
