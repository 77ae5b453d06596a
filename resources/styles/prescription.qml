<!DOCTYPE qgis>
<qgis version="3.40" styleCategories="Symbology">
  <renderer-v2 type="RuleRenderer">
    <rules key="all">
      <rule key="0" symbol="0" label="Spray" filter="rate > 0"/>
      <rule key="1" symbol="1" label="Do not spray" filter="rate = 0"/>
    </rules>
    <symbols>
      <symbol name="0" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="60,150,255,120"/>
            <Option name="outline_color" type="QString" value="60,150,255,0"/>
            <Option name="outline_width" type="QString" value="0.1"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="1" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="255,255,255,25"/>
            <Option name="outline_color" type="QString" value="255,255,255,0"/>
            <Option name="outline_width" type="QString" value="0.1"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
</qgis>
