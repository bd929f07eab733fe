package work

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
)

// PatchUnowned changes someone else's object from before to after, and leaves its fields with the managers
// that they had. Otherwise that person's next server-side apply would conflict, or could not remove the field.
// With no change it only gives up what signpost still owns, as after a stop between the two writes.
func (c *Cluster) PatchUnowned(ctx context.Context, before, after client.Object) error {
	diff, err := client.MergeFrom(before).Data(after)
	if err != nil {
		return err
	}
	if string(diff) != "{}" {
		if err := c.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
	}
	// The second write is made even if the pass is interrupted.
	ctx, patchedAt := context.WithoutCancel(ctx), after.GetGeneration()
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		entries := after.GetManagedFields()
		if !slices.ContainsFunc(entries, isOurs) {
			return nil
		}
		if after.GetGeneration() == patchedAt {
			entries = withEarlierOwners(entries, before.GetManagedFields())
		}
		err := c.setManagedFields(ctx, after, slices.DeleteFunc(slices.Clone(entries), isOurs))
		if apierrors.IsConflict(err) {
			if err := c.Get(ctx, client.ObjectKeyFromObject(after), after); err != nil {
				return err
			}
		}
		return err
	})
}

func isOurs(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == tlssecret.FieldManager }

// withEarlierOwners gives each manager the fields that it had earlier, unless it has written since.
func withEarlierOwners(now, earlier []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	now = slices.Clone(now)
	for _, old := range earlier {
		i := slices.IndexFunc(now, func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == old.Manager && e.Operation == old.Operation && e.Subresource == old.Subresource && e.APIVersion == old.APIVersion
		})
		switch {
		case old.Subresource != "": // The patch took nothing from these.
		case i < 0:
			now = append(now, old)
		case now[i].Time.Equal(old.Time):
			now[i] = old
		}
	}
	return now
}

func (c *Cluster) setManagedFields(ctx context.Context, o client.Object, entries []metav1.ManagedFieldsEntry) error {
	if len(entries) == 0 {
		entries = []metav1.ManagedFieldsEntry{{}} // The API server takes an empty list to mean no change.
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": o.GetResourceVersion(), "managedFields": entries}})
	if err != nil {
		return err
	}
	return c.Patch(ctx, o, client.RawPatch(types.MergePatchType, patch))
}
