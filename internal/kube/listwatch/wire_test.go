package listwatch

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestABadTimeHurtsOnlyItsObjectButACutListFails(t *testing.T) {
	const bad = `{"metadata": {"name": "bad"}, "status": {"conditions": [{"type": "X", "lastTransitionTime": "2026-01-01t00:00:00z"}]}}`
	list := `{"items": [` + bad + `, ` + item("good", "2") + `], "metadata": {"resourceVersion": "5"}}`
	sound := map[string]bool{}
	read := func(text string) error {
		return readList(strings.NewReader(text), services.New, func(o metav1.Object, err error) { sound[o.GetName()] = err == nil }, func(metav1.ListMeta) {})
	}
	if err := read(list); err != nil || len(sound) != 2 || sound["bad"] || !sound["good"] {
		t.Errorf("got %v and %v", sound, err)
	}
	for n := range len(list) {
		if read(list[:n]) == nil {
			t.Errorf("%q was taken for a whole list", list[:n])
		}
	}
}
