<?xml version="1.0" encoding="UTF-8"?>
<alerts>
  <alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
    <identifier>alert-1</identifier>
    <sender>warnings@example.org</sender>
    <sent>2026-11-03T08:00:00+00:00</sent>
    <status>Exercise</status>
    <msgType>Alert</msgType>
    <scope>Public</scope>
    <info>
      <category>Met</category>
      <event>Flood warning</event>
      <urgency>Expected</urgency>
      <severity>Severe</severity>
      <certainty>Likely</certainty>
      <onset>2026-11-03T09:00:00+00:00</onset>
      <expires>2026-11-03T12:00:00+00:00</expires>
      <area>
        <areaDesc>Upper valley</areaDesc>
        <polygon>52.10,0.00 52.10,0.10 52.16,0.12 52.16,0.02 52.10,0.00</polygon>
      </area>
    </info>
  </alert>
  <alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
    <identifier>alert-2</identifier>
    <sender>warnings@example.org</sender>
    <sent>2026-11-03T10:30:00+00:00</sent>
    <status>Exercise</status>
    <msgType>Alert</msgType>
    <scope>Public</scope>
    <info>
      <category>Met</category>
      <event>Flash flood warning</event>
      <urgency>Expected</urgency>
      <severity>Extreme</severity>
      <certainty>Likely</certainty>
      <onset>2026-11-03T11:00:00+00:00</onset>
      <expires>2026-11-03T13:00:00+00:00</expires>
      <area>
        <areaDesc>Within 3 km of the weir</areaDesc>
        <circle>52.15,0.10 3</circle>
      </area>
    </info>
  </alert>
  <alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">
    <identifier>alert-3</identifier>
    <sender>warnings@example.org</sender>
    <sent>2026-11-03T12:30:00+00:00</sent>
    <status>Exercise</status>
    <msgType>Alert</msgType>
    <scope>Public</scope>
    <info>
      <category>Met</category>
      <event>Flood watch</event>
      <urgency>Expected</urgency>
      <severity>Moderate</severity>
      <certainty>Likely</certainty>
      <onset>2026-11-03T14:00:00+00:00</onset>
      <expires>2026-11-03T18:00:00+00:00</expires>
      <area>
        <areaDesc>Lower meadows</areaDesc>
        <polygon>52.24,0.16 52.24,0.24 52.30,0.24 52.30,0.16 52.24,0.16</polygon>
      </area>
    </info>
  </alert>
</alerts>
