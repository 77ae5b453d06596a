<!DOCTYPE qgis>
<qgis version="3.40" styleCategories="Symbology">
  <renderer-v2 type="RuleRenderer">
    <rules key="all">
      <rule key="0" symbol="0" label="Row" filter="kind = 'row'"/>
      <rule key="1" symbol="1" label="Hedge" filter="kind = 'hedge'"/>
      <rule key="2" symbol="2" label="Gap" filter="kind = 'gap'"/>
    </rules>
    <symbols>
      <symbol name="0" type="line">
        <layer class="SimpleLine">
          <Option type="Map">
            <Option name="line_color" type="QString" value="255,255,255,255"/>
            <Option name="line_width" type="QString" value="0.3"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="1" type="line">
        <layer class="SimpleLine">
          <Option type="Map">
            <Option name="line_color" type="QString" value="255,235,60,255"/>
            <Option name="line_width" type="QString" value="0.6"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="2" type="line">
        <layer class="SimpleLine">
          <Option type="Map">
            <Option name="line_color" type="QString" value="255,40,40,255"/>
            <Option name="line_width" type="QString" value="0.9"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
</qgis>
