package route53_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/provider/route53"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/route53"
)

func wish(name record.Name, target, id string, extra record.Extra) record.Wish {
	datum, _ := record.ParseTarget(target)
	return record.Wish{Name: name, Key: record.Key{Type: datum.Type, ID: id}, Values: []record.Value{datum.Value}, Options: record.Options{Extra: &extra}}
}

func routed(r record.Routing) record.Wish {
	return wish("www.example.com", "192.0.2.1", "one", record.Extra{Routing: r})
}

func TestWishesAreStoredAndReadBackAlike(t *testing.T) {
	t.Parallel()
	const alb, nlb = "k8s-1.eu-west-1.elb.amazonaws.com", "k8s-2.elb.us-east-2.amazonaws.com"
	const api, vpce = "d-1.execute-api.eu-west-1.amazonaws.com", "vpce-1.vpce-svc-2.us-east-1.vpce.amazonaws.com"
	aliases := func(name, rest string) []string {
		return []string{name + ". A alias " + rest, name + ". AAAA alias " + rest}
	}
	plain := func(name record.Name, target string) record.Wish { return wish(name, target, "", record.Extra{}) }
	alias := func(target string, a record.Alias) record.Wish {
		return wish("www.example.com", target, "", record.Extra{Alias: a})
	}
	const www = "www.example.com. 60 A 192.0.2.1 "
	for name, c := range map[string]struct {
		config  route53.Config
		wish    record.Wish
		want    []string
		refusal string
	}{
		"application balancer": {wish: plain("www.example.com", alb), want: aliases("www.example.com", "Z32O12XQLNTSW2 "+alb+".")},
		"network balancer":     {wish: plain("*.example.com", nlb), want: aliases("*.example.com", "ZLMOA37VPKANP "+nlb+".")},
		"API gateway":          {wish: plain("example.com", api), want: []string{"example.com. A alias ZLY8HYME6SFDD " + api + "."}},
		"VPC endpoint":         {wish: plain("www.example.com", vpce), want: []string{"www.example.com. A alias Z7HUB22UULQXV " + vpce + "."}},
		"other host":           {wish: plain("www.example.com", "lb.example.net"), want: []string{"www.example.com. 60 CNAME lb.example.net."}},
		"prefer CNAME":         {config: route53.Config{PreferCNAME: true}, wish: plain("www.example.com", alb), want: []string{"www.example.com. 60 CNAME " + alb + "."}},
		"apex":                 {config: route53.Config{PreferCNAME: true}, wish: plain("example.com", "d1.cloudfront.net"), want: aliases("example.com", "Z2FDTNDATAQYW2 d1.cloudfront.net.")},
		"alias off":            {wish: alias(alb, record.Alias{On: record.Some(false)}), want: []string{"www.example.com. 60 CNAME " + alb + "."}},
		"alias in the zone":    {wish: alias("0.example.com", record.Alias{On: record.Some(true)}), want: []string{"www.example.com. A alias Z000000000001 0.example.com."}},
		"alias with its zone":  {wish: alias("api.example.net", record.Alias{On: record.Some(true), Zone: "ZOTHER"}), want: aliases("www.example.com", "ZOTHER api.example.net.")},
		"apex to other host":   {wish: plain("example.com", "lb.example.net"), refusal: "aws-target-hosted-zone"},

		"weighted":    {wish: routed(record.Routing{Policy: record.Weighted}), want: []string{www + "[one weight 0]"}},
		"latency":     {wish: routed(record.Routing{Policy: record.Latency, Region: "eu-west-1"}), want: []string{www + "[one region eu-west-1]"}},
		"failover":    {wish: routed(record.Routing{Policy: record.Failover, Secondary: true, HealthCheck: "abc"}), want: []string{www + "[one failover SECONDARY]"}},
		"geolocation": {wish: routed(record.Routing{Policy: record.Geolocation, Country: "US", Subdivision: "CA"}), want: []string{www + "[one geo USCA]"}},
		"multi-value": {wish: routed(record.Routing{Policy: record.MultiValue}), want: []string{www + "[one multivalue]"}},
		"weighted alias": {
			wish: wish("www.example.com", alb, "one", record.Extra{Routing: record.Routing{Policy: record.Weighted, Weight: 200}}),
			want: aliases("www.example.com", "Z32O12XQLNTSW2 "+alb+". [one weight 200]"),
		},
		"identifier alone": {wish: routed(record.Routing{}), refusal: "needs a routing policy"},
		"policy alone":     {wish: wish("www.example.com", "192.0.2.1", "", record.Extra{Routing: record.Routing{Policy: record.Weighted}}), refusal: "needs a set-identifier"},
	} {
		t.Run(name, func(t *testing.T) {
			s, z := start(t, c.config)
			const target = "0.example.com. 60 A 192.0.2.7"
			s.Put(t, "example.com", standin.NewSet("0.example.com", "A", 60, "192.0.2.7"))
			adjusted, err := z.(provider.Adjuster).Adjust(t.Context(), []record.Wish{c.wish})
			lab.Must(t, err)
			if err := adjusted[0].Err; (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Fatalf("got the error %v, want %q", err, c.refusal)
			}
			for _, w := range adjusted[0].Wishes {
				set := record.NewSet(w.Name, w.Type, w.TTL.Or(60), w.Values...)
				set.ID, set.Extra = w.ID, w.Extra
				lab.Must(t, z.Apply(t.Context(), []record.Change{{New: &set}}))
				if got := record.Lookup(exam.Read(t, z), set.Name, set.Key); got == nil || !got.Equal(set) {
					t.Errorf("wrote %s %+v, read %+v", set, set.Extra, got)
				}
			}
			got := slices.DeleteFunc(s.Records(t, "example.com"), func(line string) bool { return line == target })
			if !slices.Equal(got, c.want) {
				t.Errorf("the zone holds %q, want %q", got, c.want)
			}
		})
	}
}

func TestADistributionStaysACNAMEInAPrivateZone(t *testing.T) {
	t.Parallel()
	s := standin.Start(t)
	s.AddZone(standin.Zone{Name: "example.com", Private: true})
	zones, err := zonesOf(t, withKey(s, s.Key, route53.Config{}))
	lab.Must(t, err)
	adjusted, err := zones[0].(provider.Adjuster).Adjust(t.Context(), []record.Wish{wish("www.example.com", "d1.cloudfront.net", "", record.Extra{})})
	lab.Must(t, err)
	if w := adjusted[0].Wishes; len(w) != 1 || w[0].Type != record.CNAME {
		t.Fatalf("got %+v", adjusted[0])
	}
}
