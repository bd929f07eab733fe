package secret

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestNoWayOfPrintingShowsTheCredential(t *testing.T) {
	token := New(" hunter2\n")
	holder := struct{ Public, private Text }{token, token}
	var out strings.Builder
	fmt.Fprintf(&out, "%v %+v %#v %s %q %x", holder, holder, holder, token, token, token)
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "a", token, "b", holder)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "a", token, "b", holder)
	if err := json.NewEncoder(&out).Encode(holder); err != nil {
		t.Fatal(err)
	}
	out.WriteString(token.Scrub("the server echoed hunter2"))
	if strings.Contains(out.String(), "hunter2") || token.Reveal() != "hunter2" {
		t.Errorf("it holds %q and printed %s", token.Reveal(), &out)
	}
}
