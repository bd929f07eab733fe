package hook

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

// nestedAliases expands to 9^levels copies of leaf.
func nestedAliases(leaf string, levels int) string {
	text := "{a0: &a0 " + leaf
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf(", a%d: &a%d [%s]", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text + "}"
}

func TestYAMLThatExpandsIsRefusedBeforeItTakesMuchMemory(t *testing.T) {
	const patch = "operation: MergePatch\nkind: cm\nname: a\nmergePatch: "
	long := strings.Repeat("x", 100_000)
	for name, value := range map[string]string{
		"nested lists":  nestedAliases("[]", 12),
		"one long text": "{a: &a " + long + ", b: [" + strings.Repeat("*a,", 900) + "]}",
		"one long key":  "{a: &a " + long + ", b: [" + strings.Repeat("{*a : 1},", 900) + "]}",
		"merges":        strings.NewReplacer("[", "{<<: [", "]", "]}").Replace(nestedAliases("{k: v}", 12)),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, configErr := parseConfig([]byte("configVersion: v1\nsettings: " + value))
		_, patchErr := parsePatches([]byte(patch + value))
		_, embeddedErr := parsePatches([]byte(patch + strconv.Quote(value)))
		runtime.ReadMemStats(&after)
		for _, err := range []error{configErr, patchErr, embeddedErr} {
			wantError(t, err, "aliases expand to more than 4 MiB")
		}
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 100 {
			t.Errorf("%s: %d MiB were allocated", name, allocated)
		}
	}

	_, err := parsePatches([]byte(strings.Repeat(patch+strconv.Quote(nestedAliases("x", 4))+"\n---\n", 100)))
	wantError(t, err, "aliases expand")
	_, err = parseConfig([]byte("a: &a [*a]"))
	wantError(t, err, "contains itself")
}

func TestOrdinaryAliasesAndYAMLBooleansWorkInAConfig(t *testing.T) {
	got := mustParse(t, `
configVersion: v1
kubernetes:
- &pods {name: a, kind: Pod, allowFailure: yes, keepFullObjectsInMemory: Off, labelSelector: {matchLabels: {copy: yes}}}
- {name: b, <<: *pods}`)
	const rest = `kind: Pod, allowFailure: true, keepFullObjectsInMemory: false, labelSelector: {matchLabels: {copy: "yes"}}}`
	equal(t, "config", got, mustParse(t, "{configVersion: v1, kubernetes: [{name: a, "+rest+", {name: b, "+rest+"]}"))
}
