/* Replaceable weights on GPUs. A weight has one replica on each device that uses it, for all
 * programs and contexts, and that is sent only when the weight has changed somewhere else. */
#ifndef FRIT_RUNTIME_REPLICAS_H
#define FRIT_RUNTIME_REPLICAS_H

#include "device/driver.h"
#include "graph/weights.h"

/* The address of the weight's replica, which lasts as long as the weights do. */
void *frit_replica_address(frit_error *error, frit_weight_entry *entry, frit_device *device);

/* One context's use of a replica. It tells others which stream they may have to wait for. */
typedef struct frit_lease frit_lease;

frit_lease *frit_lease_new(frit_arena *owner, frit_weight_entry *entry, frit_device *device);

/* Before work is queued. Brings the replica up to date, and returns its address. It waits only for
 * a transfer, or for another stream if one of the two writes. */
void *frit_lease_use(frit_error *error, frit_lease *lease, void *stream, bool writes);

/* After work that writes has all been queued. */
void frit_lease_commit(frit_lease *lease);

/* Waits for the work, so that nothing need name its stream again. */
void frit_lease_finish(frit_error *error, frit_lease *lease);

#endif
