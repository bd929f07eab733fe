package cli

import "testing"

func TestOneOffCommandsTakeOnlyTheClusterFromVariables(t *testing.T) {
	t.Setenv("SIGNPOST_NAMESPACE", "team")
	t.Setenv("SIGNPOST_CONTEXT", "lab")
	for command, namespace := range map[string]string{"run": "team", "renew": ""} {
		cmd, _, err := Root().Find([]string{command})
		if err == nil {
			err = flagsFromEnvironment(cmd.Flags(), variablesFor(cmd))
		}
		if err != nil {
			t.Fatal(err)
		}
		if n, c := cmd.Flag("namespace").Value.String(), cmd.Flag("context").Value.String(); n != namespace || c != "lab" {
			t.Errorf("%s has the namespace %q and the context %q", command, n, c)
		}
	}
}
