<?xml version="1.0" encoding="UTF-8"?>
<Events>
  <Event>
    <Id>event-1</Id>
    <Title>
      <Topic>Robot arm demo</Topic>
      <Time>2026-05-16T14:00:00Z</Time>
      <Location><lat>52.205</lat><lon>0.119</lon></Location>
    </Title>
    <Target>
      <Work>engineer</Work>
      <Work>student</Work>
    </Target>
    <Body>Try the robot arm in the robotics tent.</Body>
  </Event>
  <Event>
    <Id>event-2</Id>
    <Title>
      <Topic>Robot arm demo</Topic>
      <Time>2026-05-16T14:00:02Z</Time>
      <Location><lat>52.2051</lat><lon>0.119</lon></Location>
    </Title>
    <Target>
      <Work>engineer</Work>
      <Work>student</Work>
    </Target>
    <Body>Try the robot arm in the robotics tent.</Body>
  </Event>
  <Event>
    <Id>event-3</Id>
    <Title>
      <Topic>Robot arm demo</Topic>
      <Time>2026-05-16T14:00:04Z</Time>
      <Location><lat>52.205</lat><lon>0.1192</lon></Location>
    </Title>
    <Target>
      <Work>engineer</Work>
      <Work>student</Work>
    </Target>
    <Body>Try the robot arm in the robotics tent.</Body>
  </Event>
  <Event>
    <Id>event-4</Id>
    <Title>
      <Topic>Slime workshop</Topic>
      <Time>2026-05-16T14:10:00Z</Time>
      <Location><lat>52.207</lat><lon>0.119</lon></Location>
    </Title>
    <Target>
      <Age><min>6</min><max>12</max></Age>
    </Target>
    <Body>Make your own slime at the chemistry bench.</Body>
  </Event>
  <Event>
    <Id>event-5</Id>
    <Title>
      <Topic>Slime workshop</Topic>
      <Time>2026-05-16T14:10:03Z</Time>
      <Location><lat>52.207</lat><lon>0.119</lon></Location>
    </Title>
    <Target>
      <Age><min>6</min><max>12</max></Age>
    </Target>
    <Body>Make your own slime at the chemistry bench.</Body>
  </Event>
  <Event>
    <Id>event-6</Id>
    <Title>
      <Topic>Women in physics</Topic>
      <Time>2026-05-16T14:20:00Z</Time>
      <Location><lat>52.205</lat><lon>0.123</lon></Location>
    </Title>
    <Target>
      <Sex>F</Sex>
      <Age><min>16</min></Age>
    </Target>
    <Body>The panel is starting in the lecture hall.</Body>
  </Event>
  <Event>
    <Id>event-7</Id>
    <Title>
      <Topic>Classroom kits</Topic>
      <Time>2026-05-16T14:20:01Z</Time>
      <Location><lat>52.205</lat><lon>0.123</lon></Location>
    </Title>
    <Target>
      <Work>teacher</Work>
    </Target>
    <Body>Free optics &amp; magnet kits at the lecture hall door.</Body>
  </Event>
  <Event>
    <Id>event-8</Id>
    <Title>
      <Topic>Women in physics</Topic>
      <Time>2026-05-16T14:20:30Z</Time>
      <Location><lat>52.205</lat><lon>0.123</lon></Location>
    </Title>
    <Target>
      <Sex>F</Sex>
      <Age><min>16</min></Age>
    </Target>
    <Body>The panel is starting in the lecture hall.</Body>
  </Event>
  <Event>
    <Id>event-9</Id>
    <Title>
      <Topic>Rocket launch</Topic>
      <Time>2026-05-16T14:45:00Z</Time>
      <Location><lat>52.208</lat><lon>0.124</lon></Location>
    </Title>
    <Target>
      <Age><min>5</min></Age>
    </Target>
    <Body>Water rockets go up from the playing field.</Body>
  </Event>
  <Event>
    <Id>event-10</Id>
    <Title>
      <Topic>Rocket launch</Topic>
      <Time>2026-05-16T14:45:01Z</Time>
      <Location><lat>52.2081</lat><lon>0.1241</lon></Location>
    </Title>
    <Target>
      <Age><min>5</min></Age>
    </Target>
    <Body>Water rockets go up from the playing field.</Body>
  </Event>
</Events>
