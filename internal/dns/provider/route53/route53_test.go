package route53_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/provider/route53"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/route53"
)

const roleARN = "arn:aws:iam::123456789012:role/dns"

// TestMain keeps the SDK away from the credentials of whoever runs the tests, from the metadata service, and from AWS.
func TestMain(m *testing.M) {
	// Go bypasses the proxy for loopback, so only a call to the outside ends here.
	deadEnd := httptest.NewServer(http.NotFoundHandler())
	for _, name := range []string{"HTTPS_PROXY", "HTTP_PROXY"} {
		_ = os.Setenv(name, deadEnd.URL)
	}
	_ = os.Setenv("NO_PROXY", "localhost")
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	_ = os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	_ = os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	lab.Main(m)
}

func withKey(s *standin.Server, key standin.Key, c route53.Config) route53.Config {
	c.Endpoint, c.AccessKeyID, c.SecretAccessKey = s.URL, secret.New(key.ID), secret.New(key.Secret)
	return c
}

func zonesOf(t *testing.T, c route53.Config) ([]provider.Zone, error) {
	t.Helper()
	p, err := route53.New(c)
	lab.Must(t, err)
	return p.Zones(t.Context())
}

func start(t *testing.T, c route53.Config) (*standin.Server, provider.Zone) {
	t.Helper()
	s := standin.Start(t, "example.com")
	zones, err := zonesOf(t, withKey(s, s.Key, c))
	lab.Must(t, err)
	return s, zones[0]
}

func TestCredentialChain(t *testing.T) {
	cases := map[string]func(*testing.T, *standin.Server) (c route53.Config, caller string){
		"variables": func(t *testing.T, s *standin.Server) (route53.Config, string) {
			t.Setenv("AWS_ACCESS_KEY_ID", s.Key.ID)
			t.Setenv("AWS_SECRET_ACCESS_KEY", s.Key.Secret)
			return route53.Config{}, s.Key.ID
		},
		"profile": func(t *testing.T, s *standin.Server) (route53.Config, string) {
			file := fmt.Sprintf("[dns]\naws_access_key_id=%s\naws_secret_access_key=%s\n", s.Key.ID, s.Key.Secret)
			t.Setenv("AWS_SHARED_CREDENTIALS_FILE", lab.WriteFile(t, t.TempDir(), "credentials", file))
			return route53.Config{Profile: "dns"}, s.Key.ID
		},
		"a profile's role": func(t *testing.T, s *standin.Server) (route53.Config, string) {
			s.AddRole(standin.Role{ARN: roleARN})
			file := fmt.Sprintf("[base]\naws_access_key_id=%s\naws_secret_access_key=%s\n[dns]\nsource_profile=base\nrole_arn=%s\n", s.Key.ID, s.Key.Secret, roleARN)
			t.Setenv("AWS_SHARED_CREDENTIALS_FILE", lab.WriteFile(t, t.TempDir(), "credentials", file))
			return route53.Config{Profile: "dns"}, roleARN
		},
		"the pod's web identity": func(t *testing.T, s *standin.Server) (route53.Config, string) {
			s.AddRole(standin.Role{ARN: roleARN, WebIdentityToken: "token"})
			t.Setenv("AWS_ROLE_ARN", roleARN)
			t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", lab.WriteFile(t, t.TempDir(), "token", "token"))
			return route53.Config{}, roleARN
		},
		"a role with an external id": func(_ *testing.T, s *standin.Server) (route53.Config, string) {
			s.AddRole(standin.Role{ARN: roleARN, ExternalID: "tenant"})
			return withKey(s, s.AddKey("AssumeRole"), route53.Config{Role: roleARN, ExternalID: "tenant"}), roleARN
		},
	}
	for name, arrange := range cases {
		t.Run(name, func(t *testing.T) {
			s := standin.Start(t, "example.com")
			t.Setenv("AWS_ENDPOINT_URL", s.URL)
			config, caller := arrange(t, s)
			zones, err := zonesOf(t, config)
			lab.Must(t, err)
			exam.Read(t, zones[0])
			if got := s.Calls("ListResourceRecordSets")[0].Caller; got != caller {
				t.Errorf("called as %s, want %s", got, caller)
			}
			if n := len(s.Calls("AssumeRole")) + len(s.Calls("AssumeRoleWithWebIdentity")); n > 1 {
				t.Errorf("assumed the role %d times for two calls", n)
			}
		})
	}
}

func TestBadCredentialsAreReportedWithoutTheSecret(t *testing.T) {
	t.Parallel()
	s := standin.Start(t, "example.com")
	s.AddRole(standin.Role{ARN: roleARN, ExternalID: "tenant"})
	for want, config := range map[string]route53.Config{
		"no AWS credentials":      {Endpoint: s.URL},
		"InvalidClientTokenId":    withKey(s, standin.Key{ID: "AKIAGONE", Secret: "hunter2"}, route53.Config{}),
		"SignatureDoesNotMatch":   withKey(s, standin.Key{ID: s.Key.ID, Secret: "hunter2"}, route53.Config{}),
		"sts:AssumeRole":          withKey(s, s.Key, route53.Config{Role: roleARN, ExternalID: "other"}),
		"route53:ListHostedZones": withKey(s, s.AddKey("GetChange"), route53.Config{}),
	} {
		_, err := zonesOf(t, config)
		if fault.Of(err, "").Reason != provider.ReasonAccessDenied || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want AccessDenied with %q", err, want)
		}
	}
}

func TestZonesAreSelected(t *testing.T) {
	t.Parallel()
	s := standin.Start(t)
	for i := range 120 {
		s.AddZone(standin.Zone{Name: fmt.Sprintf("a%d.test", i)})
	}
	public := s.AddZone(standin.Zone{Name: "example.com", Tags: map[string]string{"team": "a", "dns": "yes"}})
	private := s.AddZone(standin.Zone{Name: "example.com", Private: true, Tags: map[string]string{"team": "b", "dns": "yes"}})
	for name, c := range map[string]struct {
		config route53.Config
		want   []string
	}{
		"private":     {withKey(s, s.Key, route53.Config{Visibility: route53.Private}), []string{private}},
		"by id":       {withKey(s, s.Key, route53.Config{ZoneIDs: []string{"/hostedzone/" + public}}), []string{public}},
		"by tag":      {withKey(s, s.Key, route53.Config{ZoneTags: map[string]string{"team": "a", "dns": ""}}), []string{public}},
		"by tag key":  {withKey(s, s.Key, route53.Config{ZoneTags: map[string]string{"dns": ""}}), []string{public, private}},
		"only byname": {withKey(s, s.AddKey("ListHostedZonesByName"), route53.Config{Visibility: route53.Private}), []string{private}},
		"no listing":  {withKey(s, s.AddKey("ListResourceRecordSets"), route53.Config{ZoneIDs: []string{public}}), []string{public}},
	} {
		zones, err := zonesOf(t, c.config)
		lab.Must(t, err)
		var got []string
		for _, z := range zones {
			info := z.Info()
			if got = append(got, info.ID); info.Name != "example.com" || info.Private != (info.ID == private) {
				t.Errorf("%s: zone %s is %s, private %t", name, info.ID, info.Name, info.Private)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAReadSpansPagesAndOutlastsThrottling(t *testing.T) {
	t.Parallel()
	s, z := start(t, route53.Config{})
	// The page ends inside one name, so the next must start at an identifier.
	for i := range 4 * 80 {
		set := standin.NewSet(fmt.Sprintf("w%d.example.com", i%4), "A", 60, "192.0.2.1")
		set.SetIdentifier, set.Weight = fmt.Sprint(i), new(1)
		s.Put(t, "example.com", set)
	}
	calls := 0
	s.Throttle(func(standin.Call) bool { calls++; return calls == 2 })
	if sets := exam.Read(t, z); len(sets) != 4*80+1 {
		t.Fatalf("read %d sets", len(sets))
	}
	s.Throttle(func(standin.Call) bool { return true })
	_, err := z.Read(t.Context())
	if f := fault.Of(err, ""); f.Kind != fault.Wait || f.Reason != provider.ReasonRateLimited {
		t.Fatalf("got %v, want a pause", err)
	}
	if n := len(s.Calls("ListResourceRecordSets")); n != 4 {
		t.Errorf("made %d calls, want 4: retries belong to the zone writer", n)
	}
}

func TestSomeoneElsesEditIsNotOverwritten(t *testing.T) {
	t.Parallel()
	s, z := start(t, route53.Config{})
	s.Put(t, "example.com", standin.NewSet("www.example.com", "A", 60, "192.0.2.9"))
	set := func(name record.Name, rrType record.Type, v record.Value) *record.Set {
		return new(record.NewSet(name, rrType, 60, v))
	}
	for _, c := range []record.Change{
		{New: set("www.example.com", record.A, "192.0.2.1")},
		{New: set("www.example.com", record.CNAME, "lb.example.net")},
		{Old: set("www.example.com", record.A, "192.0.2.1"), New: set("www.example.com", record.A, "192.0.2.2")},
		{Old: set("gone.example.com", record.A, "192.0.2.1")},
	} {
		if err := z.Apply(t.Context(), []record.Change{c}); !errors.Is(err, provider.ErrStale) {
			t.Errorf("%s: got %v, want ErrStale", c, err)
		}
	}
	if got := s.Records(t, "example.com"); !slices.Equal(got, []string{"www.example.com. 60 A 192.0.2.9"}) {
		t.Fatalf("the zone holds %q", got)
	}
}

func TestSetsInOtherSpellingsCanBeDeleted(t *testing.T) {
	t.Parallel()
	s, z := start(t, route53.Config{})
	s.Put(t, "example.com",
		standin.NewSet("*.example.com", "CNAME", 60, "LB.example.net"),
		standin.NewSet("t.example.com", "TXT", 60, `"gr\303\274n"`, `"a" "b"`, `"ab"`),
		standin.NewSet("v6.example.com", "AAAA", 60, "2001:0db8:0:0:0:0:0:1"))
	var changes []record.Change
	var got []string
	for _, set := range exam.Read(t, z)[1:] {
		changes, got = append(changes, record.Change{Old: &set}), append(got, fmt.Sprint(set.Name, set.Values()))
	}
	if want := []string{"*.example.com[lb.example.net]", "t.example.com[ab grün]", "v6.example.com[2001:db8::1]"}; !slices.Equal(got, want) {
		t.Errorf("read %q, want %q", got, want)
	}
	lab.Must(t, z.Apply(t.Context(), changes))
	if left := s.Records(t, "example.com"); len(left) > 0 {
		t.Fatalf("left %q", left)
	}
}

func TestADeniedNameIsARefusalButABadKeyIsNot(t *testing.T) {
	t.Parallel()
	s, z := start(t, route53.Config{})
	s.DenyName("www.example.com")
	create := func(name record.Name) error {
		return z.Apply(t.Context(), []record.Change{{New: new(record.NewSet(name, record.A, 60, "192.0.2.1"))}})
	}
	if err := create("www.example.com"); !provider.IsRefused(err) || !strings.Contains(err.Error(), "IAM policy") {
		t.Errorf("got %v, want a refusal that points at the policy", err)
	}
	lab.Must(t, create("shop.example.com"))
	s.RevokeKey(s.Key)
	if err := create("blog.example.com"); fault.Of(err, "").Reason != provider.ReasonAccessDenied {
		t.Errorf("got %v, want AccessDenied", err)
	}
}

func TestADeadZoneIDHurtsOnlyItself(t *testing.T) {
	t.Parallel()
	s := standin.Start(t)
	ids := []string{"ZGONE", s.AddZone(standin.Zone{Name: "example.com"})}
	zones, err := zonesOf(t, withKey(s, s.AddKey("ListResourceRecordSets"), route53.Config{ZoneIDs: ids}))
	if err != nil || len(zones) != 1 || zones[0].Info().Name != "example.com" {
		t.Errorf("got %v and %v, want only example.com", zones, err)
	}
}
