import type { EditResult, InstanceIdentity } from "../api/types"
import { addedIds, type EditStep } from "./editSteps"
import { getOwn } from "./json"
import type { Uids } from "./renameInstance"
import { isRemote, wiresInto } from "./wires"

type ById = Record<string, InstanceIdentity>

/** Of an instance that the server never had, so that it takes no other for it. */
const UNSAVED: InstanceIdentity = { epoch: "", serial: 0, version: "" }

const nameOf = ({ epoch, serial }: InstanceIdentity) => `${epoch} ${serial}`

/**
 * Ties the page's uids to the server's identities. A uid exists before the server has seen its instance, and outlasts a
 * restart of the server.
 */
export function createIdentities() {
  const uids = new Map<string, string>()
  const latest = new Map<string, InstanceIdentity>()
  let count = 0
  const newUid = () => String(++count)

  function bind(identity: InstanceIdentity, uid = uids.get(nameOf(identity)) ?? newUid()) {
    uids.set(nameOf(identity), uid)
    latest.set(uid, identity)
    return uid
  }

  const identityOf = (uid: string) => latest.get(uid) ?? UNSAVED

  /** An instance of a new epoch keeps the uid that its id had `before`, if it is as it was. */
  function read(identities: ById, before: Uids = new Map()): Uids {
    function uidOf(id: string, identity: InstanceIdentity) {
      const { epoch, version } = identityOf(before.get(id) ?? "")
      const isSame = !uids.has(nameOf(identity)) && epoch !== identity.epoch && version === identity.version
      return bind(identity, isSame ? before.get(id) : undefined)
    }
    return new Map(Object.entries(identities).map(([id, identity]) => [id, uidOf(id, identity)]))
  }

  return {
    newUid,
    identityOf,
    read,
    /** Gives the instances that a step has added the uids that they had while it was pending. */
    bindAdded(step: EditStep, { ids, identities }: EditResult) {
      for (const id of addedIds(step)) {
        const identity = getOwn(identities, getOwn(ids, id) ?? id)
        if (identity) bind(identity, step.uids.get(id))
      }
    },
    /** Those of the instances that a step touches, and of their sources. */
    namedBy({ before, after, rename, uids }: EditStep): ById {
      const touched = [...before.instances.values(), ...after.instances.values()]
      const ids = touched.flatMap((instance) => [
        instance.id,
        ...wiresInto(instance).flatMap(({ source }) => (isRemote(source) ? [] : source)),
      ])
      const named = new Set(rename ? [rename.from] : ids)
      return Object.fromEntries([...uids].filter(([id]) => named.has(id)).map(([id, uid]) => [id, identityOf(uid)]))
    },
  }
}
