//go:build live

package cloudflare_test

import (
	"os"
	"testing"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/cloudflare"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

func TestLiveExam(t *testing.T) {
	zone, err := record.ParseName(os.Getenv("EXAM_ZONE"))
	cfg := cloudflare.Config{Token: secret.New(os.Getenv("CF_API_TOKEN")), Zones: []record.Name{zone}, URL: os.Getenv("CLOUDFLARE_BASE_URL")}
	if err != nil || cfg.Token.Empty() {
		t.Fatal("set CF_API_TOKEN, and EXAM_ZONE to a zone that serves nobody")
	}
	exam.Run(t, exam.Subject{Zone: zone, Refused: proxiedPrivate, New: func(t *testing.T) provider.Provider { return connect(t, cfg) }})
}
