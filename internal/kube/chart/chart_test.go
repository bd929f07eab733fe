package chart

import (
	"strings"
	"testing"
)

func render(assignment string) (string, error) {
	values, err := Defaults()
	if err == nil {
		err = values.Set(assignment)
	}
	if err != nil {
		return "", err
	}
	return Render("signpost", values)
}

func TestSetTakesWhatPeopleType(t *testing.T) {
	for assignment, want := range map[string]string{
		"owner=123":                          `"--owner=123"`,
		"owner=no":                           `"--owner=no"`,
		"image.tag=1.10":                     `"localhost/signpost:1.10"`,
		"zones=a.example, b.example":         `"--zone=b.example"`,
		"zones={a.example,b.example}":        `"--zone=b.example"`,
		"zones={a.example},replicas=2":       "replicas: 2",
		"extraArgs=--dry-run,--allow=a=b":    `"--allow=a=b"`,
		`podLabels.example\.com/team=infra`:  "example.com/team: infra",
		"owner=a\"\n- --adopt-from=unowned":  `"--owner=a\"\n- --adopt-from=unowned"`,
		"workloads.enabled=True,owner=other": "name: signpost-workloads",
	} {
		if out, err := render(assignment); err != nil || !strings.Contains(out, want) {
			t.Errorf("--set %s: the output lacks %s (error: %v)", assignment, want, err)
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for assignment, want := range map[string]string{
		"replica=2":         `values: unexpected additional properties ["replica"]`,
		"replicas=two":      `values.replicas: type: two has type "string", want "integer"`,
		"replicas=":         "values.replicas: type",
		"replicas=-1":       "values.replicas: minimum",
		"httpPort=70000":    "values.httpPort: maximum",
		"provider=bind":     "values.provider: enum: bind does not equal any of",
		"image=signpost:v1": "values.image: type",
		"zones[0]=a":        "use a values file",
		"owner":             "is not KEY=VALUE",
		"=x":                "is not a key",
	} {
		if _, err := render(assignment); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("--set %s: got error %v, want %q", assignment, err, want)
		}
	}
}

func FuzzSet(f *testing.F) {
	for _, seed := range []string{"owner=home", "zones={a,b},replicas=2", `podLabels.a\.b=c`, "hooks.scripts.a=\n---\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, assignment string) {
		if out, err := render(assignment); err == nil && !strings.Contains(out, "kind: Deployment") {
			t.Errorf("--set %q was accepted and gave no Deployment", assignment)
		}
	})
}
