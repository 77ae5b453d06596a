<!DOCTYPE qgis>
<qgis version="3.40" styleCategories="Symbology">
  <renderer-v2 type="RuleRenderer">
    <rules key="all">
      <rule key="0" symbol="0" label="Kept" filter="status = 'kept'"/>
      <rule key="1" symbol="1" label="New" filter="status = 'new'"/>
      <rule key="2" symbol="2" label="Lost" filter="status = 'lost'"/>
      <rule key="3" symbol="3" label="Mapped in one flight only" filter="status = 'unseen'"/>
    </rules>
    <symbols>
      <symbol name="0" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="255,235,60,20"/>
            <Option name="outline_color" type="QString" value="255,235,60,255"/>
            <Option name="outline_width" type="QString" value="0.35"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="1" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="70,200,255,110"/>
            <Option name="outline_color" type="QString" value="70,200,255,255"/>
            <Option name="outline_width" type="QString" value="0.35"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="2" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="255,40,40,110"/>
            <Option name="outline_color" type="QString" value="255,40,40,255"/>
            <Option name="outline_width" type="QString" value="0.35"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="3" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="130,130,130,120"/>
            <Option name="outline_color" type="QString" value="220,220,220,255"/>
            <Option name="outline_width" type="QString" value="0.1"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
</qgis>
