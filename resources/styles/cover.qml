<!DOCTYPE qgis>
<qgis version="3.40" styleCategories="Symbology">
  <renderer-v2 type="RuleRenderer">
    <rules key="all">
      <rule key="0" symbol="0" label="No weeds" filter="cover_pct = 0"/>
      <rule key="1" symbol="1" label="Under 1 %" filter="cover_pct > 0 AND 1 > cover_pct"/>
      <rule key="2" symbol="2" label="1 to 5 %" filter="cover_pct >= 1 AND 5 > cover_pct"/>
      <rule key="3" symbol="3" label="5 to 20 %" filter="cover_pct >= 5 AND 20 > cover_pct"/>
      <rule key="4" symbol="4" label="20 % or more" filter="cover_pct >= 20"/>
      <rule key="5" symbol="5" label="Not mapped" filter="cover_pct IS NULL"/>
    </rules>
    <symbols>
      <symbol name="0" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="255,255,255,0"/>
            <Option name="outline_color" type="QString" value="255,255,255,90"/>
            <Option name="outline_width" type="QString" value="0.1"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="1" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="255,245,160,90"/>
            <Option name="outline_color" type="QString" value="255,245,160,90"/>
            <Option name="outline_width" type="QString" value="0.1"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="2" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="255,185,70,120"/>
            <Option name="outline_color" type="QString" value="255,185,70,90"/>
            <Option name="outline_width" type="QString" value="0.1"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="3" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="240,90,40,140"/>
            <Option name="outline_color" type="QString" value="240,90,40,90"/>
            <Option name="outline_width" type="QString" value="0.1"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="4" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="170,0,60,160"/>
            <Option name="outline_color" type="QString" value="170,0,60,90"/>
            <Option name="outline_width" type="QString" value="0.1"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="5" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="130,130,130,160"/>
            <Option name="outline_color" type="QString" value="130,130,130,160"/>
            <Option name="outline_width" type="QString" value="0.1"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
</qgis>
