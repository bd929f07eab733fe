package route53_test

import (
	"bytes"
	"context"
	"io"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	sdk "github.com/aws/aws-sdk-go-v2/service/route53"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/provider/route53"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/route53"
)

func TestExam(t *testing.T) {
	t.Parallel()
	s := standin.Start(t, "example.com")
	exam.Run(t, exam.Subject{
		Zone: "example.com", DNS: s.DNSAddr, Many: 160,
		New: func(t *testing.T) provider.Provider {
			p, err := route53.New(withKey(s, s.Key, route53.Config{}))
			lab.Must(t, err)
			return p
		},
		// The alias points at a name that the zone does not hold.
		Refused: exam.Refusal{
			Label: "dangling", Type: record.CNAME, Value: "missing.example.com",
			Options: record.Options{Extra: &record.Extra{Alias: record.Alias{On: record.Some(true)}}},
		},
	})
}

// withoutCreate sends each CREATE on as an UPSERT. moto refuses to create a set that it was ever sent before, even after its deletion.
func withoutCreate(t *testing.T, moto string) string {
	target, err := url.Parse(moto)
	lab.Must(t, err)
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(target); r.Out.Body != nil {
			body, _ := io.ReadAll(r.Out.Body) // a short body fails the call
			r.Out.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte("<Action>CREATE<"), []byte("<Action>UPSERT<"))))
		}
	}})
	t.Cleanup(front.Close)
	return front.URL
}

// unconditional has the writer read before it writes, since moto lets a set be created twice.
type unconditional struct{ provider.Provider }

func (u unconditional) Zones(ctx context.Context) ([]provider.Zone, error) {
	zones, err := u.Provider.Zones(ctx)
	for i, z := range zones {
		zones[i] = unconditionalZone{z}
	}
	return zones, err
}

type unconditionalZone struct{ provider.Zone }

func (z unconditionalZone) Info() provider.Info {
	info := z.Zone.Info()
	info.Conditional, info.Rate = false, 0
	return info
}

// The stand-in and the provider share one reading of the documentation, so moto gives a second opinion.
func TestExamOnMoto(t *testing.T) {
	t.Parallel()
	url := withoutCreate(t, lab.Moto(t))
	client := sdk.New(sdk.Options{BaseEndpoint: &url, Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("id", "secret", "")})
	_, err := client.CreateHostedZone(t.Context(), &sdk.CreateHostedZoneInput{Name: new("example.com"), CallerReference: new("exam")})
	lab.Must(t, err)
	exam.Run(t, exam.Subject{
		Zone: "example.com", Many: 160,
		New: func(t *testing.T) provider.Provider {
			p, err := route53.New(route53.Config{Endpoint: url, AccessKeyID: secret.New("id"), SecretAccessKey: secret.New("secret")})
			lab.Must(t, err)
			return unconditional{p}
		},
	})
}
